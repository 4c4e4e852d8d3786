/*
 * btree_downlinks.h
 *	  Lists the pages on one level of a B-tree that a scan is going to visit.
 */
#ifndef PREFETCH_SCAN_BTREE_DOWNLINKS_H
#define PREFETCH_SCAN_BTREE_DOWNLINKS_H

#include "am/btree_search.h"
#include "core/btree_scan.h"

/* Where a scan is going: one range, or one for each element of a list. */
typedef struct ScanRoute
{
	Relation	  index;
	ScanDirection direction;
	BTreeScanKeys keys; /* list_key is NULL for a single range */
	BTreeRange	  range;
	BlockReader	 *inner_pages;
} ScanRoute;

typedef struct Downlinks
{
	ScanRoute *route;
	uint32	   level; /* of the pages that hold the links */
	bool	   ended;

	/* The rest is private. */
	int			   element;
	bool		   in_range;
	BlockNumber	   last;
	OffsetNumber   offset; /* invalid until there is a copy */
	PGAlignedBlock copy;
} Downlinks;

extern void downlinks_start(Downlinks *links, ScanRoute *route, uint32 level,
							BTScanInsert after);
extern BlockNumber downlinks_next(Downlinks *links);

#endif
