/*
 * hash_scan.c
 *	  All that we know of a hash scan's private state.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/relscan.h"

#include "core/hash_scan.h"

int
hash_peek(IndexScanDesc scan, ScanDirection direction, int skip,
		  QueuedTid *entries, int count)
{
	const HashScanPosData *page = &((HashScanOpaque) scan->opaque)->currPos;
	int					   stored = 0;

	if (!HashScanPosIsValid(*page))
		return 0;
	for (int item = page->itemIndex + skip * direction;
		 stored < count && item >= page->firstItem && item <= page->lastItem;
		 item += direction)
		queued_tid_set(&entries[stored++], &page->items[item].heapTid);
	return stored;
}
