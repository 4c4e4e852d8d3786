/*
 * btree_leaf_hints.h
 *	  Has a B-tree scan's next leaves read before it gets to them.
 */
#ifndef PREFETCH_SCAN_BTREE_LEAF_HINTS_H
#define PREFETCH_SCAN_BTREE_LEAF_HINTS_H

#include "access/genam.h"

#include "counters.h"

typedef struct LeafHints LeafHints;

extern LeafHints *leaf_hints_create(IndexScanDesc scan, ReadCounters *counters);
extern ItemPointer leaf_hints_step(LeafHints *hints, ScanDirection direction,
								   int64 allowed);
extern bool		   leaf_hints_keys_bound_scan(const LeafHints *hints);
extern bool		   leaf_hints_active(const LeafHints *hints);
extern void		   leaf_hints_release_pins(LeafHints *hints);
extern void		   leaf_hints_reset(LeafHints *hints);

#endif
