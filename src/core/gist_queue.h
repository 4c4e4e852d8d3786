/*
 * gist_queue.h
 *	  Watches a GiST scan's queue, and foretells which pages it will yield.
 */
#ifndef PREFETCH_SCAN_GIST_QUEUE_H
#define PREFETCH_SCAN_GIST_QUEUE_H

#include "access/genam.h"
#include "lib/pairingheap.h"

typedef struct GistQueueWatch GistQueueWatch;

struct GistQueueWatch
{
	/* The scan is about to read this page.  It holds no lock and no pin. */
	void (*before_page)(GistQueueWatch *watch, BlockNumber block);

	/* For gist_queue.c alone. */
	IndexScanDesc		   scan;
	pairingheap			  *queue;
	pairingheap_comparator compare;
	BlockNumber			   last_block;
};

typedef struct QueuedPage
{
	BlockNumber block;
	bool		is_silent; /* before_page() will not be called for it */
} QueuedPage;

extern void gist_queue_watch(GistQueueWatch *watch, IndexScanDesc scan);
extern bool gist_queue_starts_with_entry(const GistQueueWatch *watch);
extern int	gist_queue_foretell(const GistQueueWatch *watch, int64 max_entries,
								int64 *comparisons, QueuedPage *pages,
								int max_pages);

#endif
