/*
 * worker_batch.c
 *	  Has the I/O workers copy blocks from the kernel's cache, a batch at a time.
 *
 * Waking a worker costs as much as the copy, and a read stream does it for every
 * block.  A batch shares one wake-up, and the backend works on meanwhile.
 *
 * Nobody asks how these reads went, so a bad block raises no error: its buffer
 * stays invalid, and whoever needs it reads it again.  Nor do we keep pins.  The
 * I/O subsystem has its own until a read ends.  Starting a read can still fail,
 * as when its file cannot be opened, and that only cuts the batch short.
 */
#include "postgres.h"

#include "compat.h"
#include "core/async_reads.h"
#include "core/hint_guard.h"
#include "core/shared_buffers.h"
#include "reader/guarded_io.h"
#include "reader/worker_batch.h"

/* The workers' queue has 63 places. */
#define MAX_BATCH 62

struct WorkerBatch
{
	Relation relation;
	uint64	 position; /* how far into the window the batches have come */
	int		 started;
	int		 finished;
	ReadBuffersOperation reads[MAX_BATCH];
};

/*
 * How many reads a batch may have now; 0 if there should be none.  The depth
 * plays no part: it is meant for a device, which these reads do not burden.
 */
int
worker_batch_limit(void)
{
	int limit = Min(MAX_BATCH, Min(reads_for_io_workers(), spare_pins()));

	return reads_have_side_effects() ? 0 : Max(limit, 0);
}

WorkerBatch *
worker_batch_create(MemoryContext context, Relation relation)
{
	WorkerBatch *batch = MemoryContextAllocZero(context, sizeof(WorkerBatch));

	batch->relation = relation;
	return batch;
}

static bool
is_done(WorkerBatch *batch)
{
	while (batch->finished < batch->started &&
		   read_has_ended(&batch->reads[batch->finished]))
		batch->finished++;
	return batch->finished == batch->started;
}

typedef struct BatchStart
{
	WorkerBatch	  *batch;
	RequestWindow *window;
	int			   limit;
	int			   count;
} BatchStart;

static void
start_reads(void *argument)
{
	BatchStart	*start = argument;
	WorkerBatch *batch = start->batch;
	Request		*request;

	hold_back_reads();
	while (start->count < start->limit &&
		   (request = window_next_waiting(start->window, &batch->position)) !=
			   NULL)
	{
		if (start_read(&batch->reads[batch->started], batch->relation,
					   request->block, &request->buffer))
			batch->started++;
		ReleaseBuffer(request->buffer);
		request->state = REQUEST_STARTED;
		start->count++;
	}
	submit_reads();
}

/*
 * Starts the next batch if the last is done, and returns its size.  It starts
 * well ahead, and the backend reads the blocks between batches itself.  So
 * neither waits for the other, and the work divides by who is faster.
 */
int
worker_batch_start(WorkerBatch *batch, RequestWindow *window, int64 allowance)
{
	BatchStart	  start = {batch, window};
	ResourceOwner owner = NULL;

	if (!is_done(batch))
		return 0;
	batch->position = Max(batch->position,
						  window->oldest + window_length(window) / 2);
	start.limit = Min(worker_batch_limit(), (int) window->capacity / 4);
	if (start.limit == 0 || start.limit > allowance ||
		batch->position + start.limit > window->end)
		return 0;

	batch->finished = batch->started = 0;
	try_buffers_for_hint(start_reads, &start, &owner);
	release_hint_owner(&owner);
	return start.count;
}

/* Another CPU has written these pages, so ours is told of them in good time. */
void
worker_batch_warm_next(const RequestWindow *window)
{
	Buffer buffer = window_length(window) > 2 ?
						window_at(window, window->oldest + 2)->buffer :
						InvalidBuffer;

	if (buffer != InvalidBuffer)
		shared_buffers_warm(buffer, PG_CACHE_LINE_SIZE / sizeof(ItemIdData));
}

/* Must precede freeing the batch, since a read leaves its result there. */
void
worker_batch_await(WorkerBatch *batch)
{
	while (batch->finished < batch->started)
		await_read(&batch->reads[batch->finished++]);
}
