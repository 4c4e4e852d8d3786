/*
 * bitmap_run.h
 *	  Follows a Bitmap Heap Scan from one rescan to the next.
 */
#ifndef PREFETCH_SCAN_BITMAP_RUN_H
#define PREFETCH_SCAN_BITMAP_RUN_H

#include "compat.h"
#include "query/hints.h"
#include "scan/scan_listener.h"
#include "tuning.h"

/* What the look-ahead for the index pages and for the heap pages have in common. */
typedef struct BitmapRun
{
	NodeHints hints;
	bool	  running;		/* since the last rescan */
	bool	  looked_ahead; /* likewise */

	/*
	 * Called, unless NULL, when a FETCH ends, and "for good" before the bitmap
	 * is freed.
	 */
	void (*on_stop)(void *argument, bool for_good);
	void *argument;

	/* It is told whenever the scan asks for a page. */
	ScanListener listener;
	bool		 is_taking_page;

	/* Unless NULL, a ring of the latest pages that this process has taken. */
	BitmapPage *taken_pages;
	uint64		taken;
} BitmapRun;

extern void bitmap_run_start(BitmapRun *run);
extern void bitmap_run_pause(BitmapRun *run);
extern void bitmap_run_stop(BitmapRun *run);

static inline void
bitmap_run_note_work(BitmapRun *run)
{
	if (unlikely(!run->running))
		bitmap_run_start(run);
}

static inline void
bitmap_run_note_page(BitmapRun *run, const BitmapPage *page)
{
	if (unlikely(run->taken_pages != NULL))
		run->taken_pages[run->taken++ % MAX_KEYS_AHEAD] = *page;
}

/* Not within a batch of reads. */
static inline void
bitmap_run_notify(BitmapRun *run, bool is_last_page)
{
	run->is_taking_page = true;
	scan_listener_notify(&run->listener, is_last_page);
	run->is_taking_page = false;
}

static inline void
bitmap_run_note_lookahead(BitmapRun *run)
{
	run->hints.counters.lookahead_scans += !run->looked_ahead;
	run->looked_ahead = true;
}

#endif
