/*
 * cache_forecast.c
 *	  Guesses, before any of its blocks is read, whether a relation is cached.
 *
 * If shared buffers hold a sample of its blocks, it is.  If not, the blocks that
 * queries need may still be there, or in the kernel's cache.  So the backend
 * remembers its last call for the relation, and expects this one to reach the
 * device only if something has since.  A wrong "cached" costs one call at
 * stock's speed.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/fd.h"

#include "core/hint_guard.h"
#include "core/shared_buffers.h"
#include "reader/cache_forecast.h"
#include "reader/observe.h"

/* A relation that loses its place to another is merely taken for a new one. */
#define REMEMBERED_RELATIONS 256

typedef struct LastCall
{
	RelFileNumber relation;
	int			  blocks_found; /* of the sample */
	int			  refusals;
	int64		  reads; /* the backend's, into shared buffers */
	int64		  input;
	int64		  proven_reads;
	uint64		  era;
} LastCall;

static LastCall last_calls[REMEMBERED_RELATIONS];

/* The sample is the same each time, so that a lower count means eviction. */
static int
count_sample_in_shared_buffers(Relation relation)
{
	uint64 blocks = size_for_hint(relation);
	int	   found = 0;

	if (blocks == 0)
		return SAMPLE_SIZE;
	for (int i = 0; i < SAMPLE_SIZE; i++)
	{
		BlockNumber block = blocks * (2 * i + 1) / (2 * SAMPLE_SIZE);

		found += shared_buffers_find(relation, block) != InvalidBuffer;
	}
	return found;
}

static bool
device_was_read_since(LastCall *last, const Device *device)
{
	int64 input_before = last->input;

	if (last->reads == observed_reads())
		return false;
	if (io_direct_flags & IO_DIRECT_DATA)
		return true;

	last->input = process_usage_now().input;
	if (last->input != input_before && device->input != INPUT_MEANS_NOTHING)
		return true;

	/* Where the input counter is no guide, only a trial now and then can tell. */
	return device->input != INPUT_MEANS_DEVICE &&
		   (last->proven_reads != device->proven_reads ||
			++last->refusals % CHECK_INTERVAL == 0);
}

bool
cache_forecast_is_cold(Relation relation, const Device *device)
{
	RelFileNumber number = relation->rd_locator.relNumber;
	LastCall *last = &last_calls[murmurhash32(number) % REMEMBERED_RELATIONS];
	int		  found = count_sample_in_shared_buffers(relation);
	bool	  is_cold;

	if (observations_start_anew(&last->era))
		*last = (LastCall){.era = last->era};
	if (found == SAMPLE_SIZE)
		is_cold = false;
	else if (last->relation == number && found >= last->blocks_found)
		is_cold = device_was_read_since(last, device);
	else
	{
		is_cold = true;
		last->input = process_usage_now().input;
	}

	last->relation = number;
	last->blocks_found = found;
	last->reads = observed_reads();
	last->proven_reads = device->proven_reads;
	return is_cold;
}
