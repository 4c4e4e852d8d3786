/*
 * peek.h
 *	  Copies TIDs that an index scan already holds for its current page.
 *
 * Each function stores up to "count" entries, the first of them "skip" places
 * past the one last returned, and says how many it stored.  The scan does not
 * move.
 */
#ifndef PREFETCH_SCAN_AM_PEEK_H
#define PREFETCH_SCAN_AM_PEEK_H

#include "access/genam.h"

#include "am/queued_tid.h"

typedef int (*PeekFunction)(IndexScanDesc scan, ScanDirection direction,
							int skip, QueuedTid *entries, int count);

extern int btree_peek(IndexScanDesc scan, ScanDirection direction, int skip,
					  QueuedTid *entries, int count);
extern int hash_peek(IndexScanDesc scan, ScanDirection direction, int skip,
					 QueuedTid *entries, int count);
extern int gist_peek(IndexScanDesc scan, ScanDirection direction, int skip,
					 QueuedTid *entries, int count);

#endif
