/*
 * gist_scan.c
 *	  All that we know of a GiST scan's private state.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "access/relscan.h"

#include "core/gist_scan.h"

/* Only for unordered scans: the others keep no list for the page. */
int
gist_peek(IndexScanDesc scan, ScanDirection direction, int skip,
		  QueuedTid *entries, int count)
{
	const GISTScanOpaqueData *state = scan->opaque;
	int						  stored = 0;

	if (state->firstCall)
		return 0;
	for (int item = state->curPageData - 1 + skip;
		 stored < count && item < state->nPageData; item++)
		queued_tid_set(&entries[stored++], &state->pageData[item].heapPtr);
	return stored;
}
