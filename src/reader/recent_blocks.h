/*
 * recent_blocks.h
 *	  The LRU: the buffers in which a relation's blocks were last seen.
 *
 * It is two-way set-associative, so a lookup touches one cache line.  It holds
 * no pins, so its answers are hints.
 */
#ifndef PREFETCH_SCAN_RECENT_BLOCKS_H
#define PREFETCH_SCAN_RECENT_BLOCKS_H

#include "storage/block.h"
#include "storage/buf.h"

typedef struct RecentBlock
{
	BlockNumber block;
	Buffer		buffer; /* InvalidBuffer in an empty way */
} RecentBlock;

typedef struct RecentSet
{
	RecentBlock newer;
	RecentBlock older;
} RecentSet;

typedef struct RecentBlocks
{
	RecentSet *sets;
	uint32	   mask;
	uint32	   evictions; /* since it last grew */
} RecentBlocks;

extern void recent_blocks_init(RecentBlocks *recent);
extern void recent_blocks_remember(RecentBlocks *recent, BlockNumber block,
								   Buffer buffer);

static inline Buffer
recent_blocks_lookup(RecentBlocks *recent, BlockNumber block)
{
	RecentSet  *set = &recent->sets[block & recent->mask];
	RecentBlock older = set->older;

	if (set->newer.block == block)
		return set->newer.buffer;
	if (older.block != block)
		return InvalidBuffer;
	set->older = set->newer;
	set->newer = older;
	return older.buffer;
}

#endif
