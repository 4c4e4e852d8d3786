/*
 * row_source.h
 *	  Yields an index scan's visible rows, looking ahead once that pays.
 */
#ifndef PREFETCH_SCAN_ROW_SOURCE_H
#define PREFETCH_SCAN_ROW_SOURCE_H

#include "executor/instrument.h"
#include "miscadmin.h"

#include "reader/observe.h"
#include "scan/lookahead.h"

/* Once the queue is set up, it repays a scan that outlasts the filling of its pipeline. */
#define LONG_RESCAN (2 * PIPELINE_ENTRIES)

/* What the scan's owner can say, and is only asked once the scan proves long or cold. */
typedef struct RowSourceOwner
{
	int64 (*rows_wanted)(void *owner);	/* at most; PG_INT64_MAX if unknown */
	int64 (*rows_certain)(void *owner); /* at least; PG_INT64_MAX for all */

	/* How many will be taken before this backend can next write to the index? */
	int64 (*rows_before_write)(void *owner);
} RowSourceOwner;

typedef struct RowSource
{
	/* The owner sets these, then calls row_source_init(). */
	IndexScanDesc		  scan;
	const IndexAm		 *am;
	TidSource			  tids;
	TupleTableSlot		 *heap_slot;
	NodeInstrumentation	 *instrument;
	Counters			 *counters;
	const RowSourceOwner *methods;
	void				 *owner;
	SearchHints			  search_hints;

	bool skipped_heap; /* the latest row rests on the visibility map */

	/* For this file and row_source.c alone. */
	VisibilityMap map;
	ReadPolicy	 *policy;	 /* NULL until first needed */
	Lookahead	 *lookahead; /* likewise */
	bool		  queued;
	bool		  serializable;
	bool		  forced;
	bool   is_eventful; /* it has had a miss or look-ahead, or has a queue */
	bool   counted;		/* among the scans that looked ahead */
	bool   missed;		/* so the queue should start at once */
	int	   countdown;	/* direct entries left before the queue starts */
	int	   countdown_before; /* when this scan began */
	uint64 used_before;		 /* counters->heap.used when this scan began */
	uint64 head_before;		 /* and the queue's position then */
	int64  dead_run;		 /* entries since the last visible row */
} RowSource;

extern void row_source_init(RowSource *source);
extern void row_source_before_restore(RowSource *source);
extern void row_source_release_pins(RowSource *source);
extern void row_source_end(RowSource *source);
extern bool row_source_peek(const RowSource *source, ScanDirection direction,
							int64 distance, ComingEntry *entry);

/* Only for the functions below, which are inlined since they run for every row. */
extern void row_source_plan_rescan(RowSource *source);
extern bool row_source_start_queue(RowSource *source, ScanDirection direction);
extern bool row_source_advance(RowSource *source, ScanDirection direction,
							   bool *ended);
extern void row_source_note_direct_miss(RowSource *source);

/* A short scan that had no miss leaves nothing to learn from. */
static inline void
row_source_before_rescan(RowSource *source)
{
	if (source->is_eventful ||
		source->countdown_before - source->countdown >= LONG_RESCAN)
		row_source_plan_rescan(source);
	else
		source->countdown = source->countdown_before = LONG_SCAN;
}

/* Counts this scan, once, among those that looked ahead. */
static inline void
row_source_count_lookahead(RowSource *source)
{
	source->counters->lookahead_scans += !source->counted;
	source->counted = source->is_eventful = true;
}

static inline void
row_source_count_heap_fetch(RowSource *source)
{
	if (source->instrument)
		source->instrument->ntuples2++;
}

/* Returns the entry's report if it has a visible row; sets *ended at the end. */
static pg_attribute_always_inline IndexScanDesc
row_source_try_direct(RowSource *source, ScanDirection direction,
					  bool index_only, bool *ended)
{
	IndexScanDesc scan = source->scan;
	int64		  reads_before = observed_reads();
	bool		  visible;

	/* Under a non-MVCC snapshot, one entry can have several visible versions. */
	if (!scan->xs_heap_continue &&
		search_hints_next_tid(&source->search_hints, direction) == NULL)
	{
		*ended = true;
		return NULL;
	}
	source->counters->entries++;

	if (!index_only)
		visible = index_fetch_heap(scan, source->heap_slot);
	else
	{
		/* One page of the map serves so many entries that its miss predicts nothing. */
		reads_before -= observed_reads();
		visible = source->skipped_heap =
			visibility_map_test(&source->map,
								ItemPointerGetBlockNumber(&scan->xs_heaptid));
		reads_before += observed_reads();
		if (!visible)
		{
			row_source_count_heap_fetch(source);
			visible = index_fetch_heap(scan, source->heap_slot);
			ExecClearTuple(source->heap_slot);
			if (scan->xs_heap_continue)
				elog(ERROR, "an index-only scan needs an MVCC snapshot");
		}
	}

	if (unlikely(observed_reads() != reads_before))
		row_source_note_direct_miss(source);
	return visible ? scan : NULL;
}

static pg_attribute_always_inline IndexScanDesc
row_source_try_queued(RowSource *source, ScanDirection direction,
					  bool index_only, bool *ended)
{
	Lookahead	 *lookahead = source->lookahead;
	IndexScanDesc report;
	QueuedTid	 *entry;

	if (unlikely(lookahead->queue.head >= lookahead->advance_at ||
				 direction != lookahead->queue.direction) &&
		!row_source_advance(source, direction, ended))
		return NULL;
	source->counters->entries++;
	entry = tid_queue_pop(&lookahead->queue, index_only, &report);

	if (index_only)
	{
		/* SERIALIZABLE must notice a write made since the early answer. */
		source->skipped_heap =
			entry->all_visible &&
			(!source->serializable ||
			 visibility_map_test(&source->map, entry->block));
		if (likely(source->skipped_heap))
			return report;
		row_source_count_heap_fetch(source);
	}

	if (!heap_fetch_is_on_page(&lookahead->fetch, entry))
	{
		heap_fetch_turn_page(&lookahead->fetch, entry);

		/* That may have made room in the reader. */
		if (entry->hint == InvalidBuffer &&
			read_policy_looks_ahead(source->policy))
			lookahead->advance_at = 0;
	}
	return heap_fetch_row(&lookahead->fetch, entry, report) ? report : NULL;
}

/*
 * Moves to the next visible row, and returns the scan's report on its entry, or
 * NULL at the end.  A plain scan's row is in heap_slot.
 */
static pg_attribute_always_inline IndexScanDesc
row_source_next(RowSource *source, ScanDirection direction, bool index_only)
{
	for (;;)
	{
		bool		  ended = false;
		IndexScanDesc report;

		if (source->queued || (unlikely(--source->countdown < 0) &&
							   row_source_start_queue(source, direction)))
			report = row_source_try_queued(source, direction, index_only,
										   &ended);
		else
			report = row_source_try_direct(source, direction, index_only,
										   &ended);
		if (likely(report != NULL) || ended)
		{
			source->dead_run = 0;
			return report;
		}

		source->dead_run++;
		CHECK_FOR_INTERRUPTS();
	}
}

#endif
