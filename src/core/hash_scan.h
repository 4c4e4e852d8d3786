/*
 * hash_scan.h
 *	  All that we know of a hash scan's private state.
 */
#ifndef PREFETCH_SCAN_HASH_SCAN_H
#define PREFETCH_SCAN_HASH_SCAN_H

#include "am/index_ops.h"

extern int hash_peek(IndexScanDesc scan, ScanDirection direction, int skip,
					 QueuedTid *entries, int count);

#endif
