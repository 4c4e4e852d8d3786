/*
 * gist_scan.h
 *	  All that we know of a GiST scan's private state.
 */
#ifndef PREFETCH_SCAN_GIST_SCAN_H
#define PREFETCH_SCAN_GIST_SCAN_H

#include "am/index_ops.h"

extern int gist_peek(IndexScanDesc scan, ScanDirection direction, int skip,
					 QueuedTid *entries, int count);

#endif
