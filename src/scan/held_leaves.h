/*
 * held_leaves.h
 *	  The leaves that an index scan has left while their entries are queued.
 */
#ifndef PREFETCH_SCAN_HELD_LEAVES_H
#define PREFETCH_SCAN_HELD_LEAVES_H

#include "am/index_am.h"

/* A list in scan order.  The consumer is on the oldest leaf, if there is one. */
typedef struct HeldLeaves
{
	const LeafOps *ops;
	IndexScanDesc  scan;
	HeldLeaf	  *oldest;
	HeldLeaf	  *newest;
	int			   count;
} HeldLeaves;

extern void held_leaves_add(HeldLeaves *leaves, uint64 end);
extern void held_leaves_release_oldest(HeldLeaves *leaves);
extern void held_leaves_mark_dead(HeldLeaves *leaves, const QueuedTid *entry);
extern void held_leaves_release_pins(HeldLeaves *leaves);

#endif
