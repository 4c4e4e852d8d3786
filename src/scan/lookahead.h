/*
 * lookahead.h
 *	  Decides how far the TID queue reaches, and announces its blocks.
 */
#ifndef PREFETCH_SCAN_LOOKAHEAD_H
#define PREFETCH_SCAN_LOOKAHEAD_H

#include "reader/distance.h"
#include "scan/heap_fetch.h"
#include "scan/tid_queue.h"

/* How many more rows the query will take from the scan; PG_INT64_MAX for all. */
typedef struct RowDemand
{
	int64 at_least;
	int64 at_most;
} RowDemand;

/* It is open because row_source_next(), which runs for every row, is inlined. */
typedef struct Lookahead
{
	TidQueue	 queue;
	HeapFetch	 fetch;
	BlockReader *reader;
	ReadPolicy	*policy;
	bool		 helps_when_cached;
	uint64		 advance_at; /* call lookahead_advance() at this position */

	/* For lookahead.c alone. */
	uint64		  announced; /* position up to which the reader has been told */
	BlockNumber	  last_announced;
	bool		  was_far;
	Patience	  patience; /* in entries */
	ReadCounters *counters;
	int64 leaves_abandoned; /* stepped to early, by scans that then stopped */
} Lookahead;

extern void lookahead_take_over(Lookahead *lookahead, ScanDirection direction);
extern void lookahead_note_miss(Lookahead *lookahead);
extern bool lookahead_is_idle(const Lookahead *lookahead);
extern bool lookahead_is_reading(const Lookahead *lookahead);
extern bool lookahead_advance(Lookahead *lookahead, RowDemand demand);

#endif
