/*
 * lookahead.h
 *	  Decides how far the TID queue reaches, and announces its blocks.
 */
#ifndef PREFETCH_SCAN_LOOKAHEAD_H
#define PREFETCH_SCAN_LOOKAHEAD_H

#include "scan/heap_fetch.h"
#include "scan/tid_queue.h"

typedef struct Lookahead
{
	TidQueue	 queue;
	HeapFetch	 fetch;
	BlockReader *reader;
	ReadPolicy	*policy;
	bool		 helps_when_cached;
	uint64		 advance_at; /* call lookahead_advance() at this position */

	/* The rest is private. */
	uint64		  announced; /* position up to which the reader has been told */
	BlockNumber	  last_announced;
	bool		  was_far;
	int			  patience;
	ReadCounters *counters;
} Lookahead;

extern void lookahead_take_over(Lookahead *lookahead, ScanDirection direction);
extern void lookahead_note_miss(Lookahead *lookahead);
extern bool lookahead_is_idle(const Lookahead *lookahead);
extern bool lookahead_is_reading(const Lookahead *lookahead);
extern bool lookahead_advance(Lookahead *lookahead, int64 rows_wanted);

#endif
