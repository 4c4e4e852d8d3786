/*
 * recent_blocks.c
 *	  The LRU: the buffers in which a relation's blocks were last seen.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "reader/recent_blocks.h"
#include "tuning.h"

#define INITIAL_SETS 32
#define MAX_SETS (LRU_MAX_BYTES / sizeof(RecentSet))

void
recent_blocks_init(RecentBlocks *recent)
{
	recent->sets = palloc0_array(RecentSet, INITIAL_SETS);
	recent->mask = INITIAL_SETS - 1;
	recent->evictions = 0;
}

static void
insert_entry(RecentBlocks *recent, RecentBlock entry)
{
	RecentSet *set = &recent->sets[entry.block & recent->mask];

	if (set->newer.block != entry.block)
	{
		if (set->older.block != entry.block &&
			set->older.buffer != InvalidBuffer)
			recent->evictions++;
		set->older = set->newer;
	}
	set->newer = entry;
}

static void
grow(RecentBlocks *recent)
{
	RecentSet *old_sets = recent->sets;
	uint32	   old_count = recent->mask + 1;

	recent->sets = MemoryContextAllocZero(GetMemoryChunkContext(old_sets),
										  sizeof(RecentSet) * old_count * 4);
	recent->mask = old_count * 4 - 1;
	for (uint32 i = 0; i < old_count; i++)
	{
		if (old_sets[i].older.buffer != InvalidBuffer)
			insert_entry(recent, old_sets[i].older);
		if (old_sets[i].newer.buffer != InvalidBuffer)
			insert_entry(recent, old_sets[i].newer);
	}
	recent->evictions = 0;
	pfree(old_sets);
}

void
recent_blocks_remember(RecentBlocks *recent, BlockNumber block, Buffer buffer)
{
	uint32 sets = recent->mask + 1;

	/* Growing only as the scan overflows it keeps short scans cheap. */
	if (unlikely(recent->evictions > 4 * sets) &&
		sets < Min(MAX_SETS, (uint32) NBuffers / 2))
		grow(recent);
	insert_entry(recent, (RecentBlock){block, buffer});
}
