/*
 * bitmap_run.h
 *	  Follows a Bitmap Heap Scan from one rescan to the next.
 */
#ifndef PREFETCH_SCAN_BITMAP_RUN_H
#define PREFETCH_SCAN_BITMAP_RUN_H

#include "query/hints.h"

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
bitmap_run_note_lookahead(BitmapRun *run)
{
	run->hints.counters.lookahead_scans += !run->looked_ahead;
	run->looked_ahead = true;
}

#endif
