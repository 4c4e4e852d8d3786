/*
 * row_source.c
 *	  Yields an index scan's visible rows, looking ahead once that pays.
 *
 *			 proves long, or meets a slow miss
 *	direct ------------------------------------> queued (near <--> far)
 *		   <------------------------------------
 *			 rescan, or nothing left to gain
 *
 * Direct is stock's loop and allocates nothing.  Both loops lie below the
 * filter, so a scan that rejects every row looks ahead like any other.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/heap_pin.h"
#include "scan/row_source.h"
#include "settings.h"

/* Entries before a queue that was no help is tried again. */
#define IDLE_RETRY (CHECK_INTERVAL * BATCH_ENTRIES)

static void
begin_scan(RowSource *source, int direct_entries)
{
	source->queued = false;
	source->counted = false;
	source->is_eventful = source->forced || source->lookahead;
	source->used_before = source->counters->heap.used;
	source->countdown = source->forced ? 0 : direct_entries;
	source->countdown_before = source->countdown;
}

void
row_source_init(RowSource *source)
{
	source->map = (VisibilityMap){source->scan->heapRelation, InvalidBuffer,
								  source->counters};
	source->serializable = IsolationIsSerializable();
	source->forced = prefetch_scan_force_lookahead;

	/* The queue saves an index-only scan so little that its set-up takes longer to repay. */
	begin_scan(source, source->scan->xs_want_itup ? IDLE_RETRY : LONG_SCAN);
}

static bool
queue_helps_when_cached(const RowSource *source)
{
	return source->tids == TIDS_FROM_LEAVES ||
		   (source->tids == TIDS_PEEKED && !source->scan->xs_want_itup &&
			!source->serializable);
}

static ReadPolicy *
policy_of(RowSource *source)
{
	if (source->policy == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(source->scan));

		source->policy = read_policy_create(source->scan->heapRelation);
		read_policy_allow_offload(source->policy);
		MemoryContextSwitchTo(caller);
	}
	return source->policy;
}

static void
create_lookahead(RowSource *source)
{
	IndexScanDesc scan = source->scan;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(scan));
	Lookahead	 *lookahead = palloc0_object(Lookahead);

	lookahead->policy = policy_of(source);
	lookahead->counters = &source->counters->heap;
	lookahead->helps_when_cached = queue_helps_when_cached(source);
	lookahead->reader = block_reader_create(scan->heapRelation, source->policy,
											LIMITED_BY_READER,
											lookahead->counters);
	tid_queue_init(&lookahead->queue, &source->search_hints, source->am,
				   source->tids, scan->xs_want_itup ? &source->map : NULL,
				   source->counters);
	heap_fetch_init(&lookahead->fetch, &lookahead->queue, lookahead->reader,
					scan->xs_want_itup ? NULL : source->heap_slot);
	source->lookahead = lookahead;
	MemoryContextSwitchTo(caller);
}

/* The countdown has run out: starts the queue, or else sets a new countdown. */
bool
row_source_start_queue(RowSource *source, ScanDirection direction)
{
	bool cold = source->missed || source->forced;

	source->missed = false;
	source->countdown = INT_MAX;
	if (source->tids == TIDS_UNAVAILABLE ||
		(!cold && !queue_helps_when_cached(source)))
		return false;
	if (!cold && source->lookahead == NULL &&
		source->methods->rows_wanted(source->owner) < LONG_SCAN / 2)
	{
		source->countdown = LONG_SCAN;
		return false;
	}

	if (source->lookahead == NULL)
		create_lookahead(source);
	if (cold)
		lookahead_note_miss(source->lookahead);
	lookahead_take_over(source->lookahead, direction);
	source->queued = source->is_eventful = true;
	return true;
}

void
row_source_note_direct_miss(RowSource *source)
{
	bool is_first = source->policy == NULL;

	if (source->tids == TIDS_UNAVAILABLE ||
		(is_first && read_policy_can_wait()))
		return;
	source->is_eventful = true;
	read_policy_note_miss(policy_of(source));

	/* The queue would read the map for a whole leaf, which may be too much. */
	if (read_policy_looks_ahead(source->policy) &&
		!(source->skipped_heap && is_first))
	{
		source->missed = true;
		source->countdown = 0;
	}
}

static void
leave_queue(RowSource *source, int direct_entries)
{
	Lookahead *lookahead = source->lookahead;

	if (lookahead->queue.leaf_hints)
		leaf_hints_reset(lookahead->queue.leaf_hints);
	lookahead->leaves_abandoned += lookahead->queue.held.count;
	tid_queue_clear(&lookahead->queue);
	block_reader_reset(lookahead->reader);
	source->queued = false;
	source->countdown = source->forced ? 0 : direct_entries;
}

/* A cached scan has no use for the answer, which takes some finding. */
static RowDemand
demand_on(const RowSource *source)
{
	RowDemand demand = {0, PG_INT64_MAX};

	if (!read_policy_looks_ahead(source->policy))
		return demand;
	demand.at_least = source->methods->rows_certain(source->owner);
	demand.at_most = source->methods->rows_wanted(source->owner);

	/* A run of dead rows, as at the head of a queue, may well be as long again. */
	demand.at_most = Max(demand.at_most, source->dead_run);
	if (source->tids == TIDS_PULLED)
	{
		int64 before_write = source->methods->rows_before_write(source->owner);

		demand.at_most = Min(demand.at_most, before_write);
	}
	return demand;
}

/* Returns false if there is no entry to consume: the scan has ended, or gone direct. */
bool
row_source_advance(RowSource *source, ScanDirection direction, bool *ended)
{
	Lookahead *lookahead = source->lookahead;

	if (direction != lookahead->queue.direction || lookahead_is_idle(lookahead))
	{
		Assert(source->tids == TIDS_PEEKED ||
			   lookahead->queue.head == lookahead->queue.tail);
		leave_queue(source, direction != lookahead->queue.direction ?
								LONG_SCAN :
								IDLE_RETRY);
		return false;
	}

	*ended = !lookahead_advance(lookahead, demand_on(source));
	if (*ended)
	{
		/* Like stock, hold nothing now, and let a cursor turn back from here. */
		leave_heap_page(source->scan);
		leave_queue(source, LONG_SCAN);
	}
	else if (!source->counted &&
			 (source->forced || lookahead_is_reading(lookahead)))
		row_source_count_lookahead(source);
	return !*ended;
}

/* The scan is about to go back to its mark. */
void
row_source_before_restore(RowSource *source)
{
	if (!source->queued)
		return;
	Assert(source->tids == TIDS_PEEKED);

	/* It will come this way again, so reads that are under way stay useful. */
	if (lookahead_is_reading(source->lookahead))
	{
		tid_queue_clear(&source->lookahead->queue);
		source->lookahead->advance_at = 0;
	}
	else
		leave_queue(source, LONG_SCAN);
}

/* The next scan is expected to be like the last. */
void
row_source_plan_rescan(RowSource *source)
{
	Lookahead *lookahead = source->lookahead;
	int		   direct_entries = LONG_SCAN;

	/* Many scans of some length repay the set-up as well as a long one. */
	if (lookahead == NULL &&
		source->countdown_before - source->countdown >= LONG_RESCAN)
		direct_entries = Max(source->countdown, 0);
	else if (lookahead)
	{
		source->missed = source->counters->heap.used > source->used_before;
		if (source->missed ||
			lookahead->queue.head - source->head_before >= LONG_RESCAN)
			direct_entries = 0;
		else
			direct_entries = LONG_RESCAN;
		source->head_before = lookahead->queue.tail;
		if (source->queued)
			leave_queue(source, direct_entries);
	}
	if (source->policy)
		read_policy_note_rescan(source->policy);
	begin_scan(source, direct_entries);
}

/* The leaf, held or current, that the entry at this place in the queue came from. */
static char *
tuples_for(const TidQueue *queue, uint64 position)
{
	const HeldLeaf *leaf = queue->held.oldest;

	while (leaf && leaf->end <= position)
		leaf = leaf->next;
	return leaf ? leaf->tuples : queue->tuples;
}

/* Looks at the queue, and beyond it at the index page that the scan is on. */
bool
row_source_peek(const RowSource *source, ScanDirection direction,
				int64 distance, ComingEntry *entry)
{
	const TidQueue *queue = source->queued ? &source->lookahead->queue : NULL;
	int64			queued = queue ? (int64) (queue->tail - queue->head) : 0;
	bool			has_tuples = source->scan->xs_want_itup;
	char		   *tuples = NULL;
	QueuedTid		found;

	if (source->tids == TIDS_UNAVAILABLE ||
		(has_tuples && source->am->leaves == NULL) ||
		(has_tuples && source->tids == TIDS_PULLED) ||
		(queue && queue->direction != direction))
		return false;

	if (distance <= queued)
	{
		found = *tid_queue_at(queue, queue->head + distance - 1);
		if (source->tids == TIDS_FROM_LEAVES)
			tuples = tuples_for(queue, queue->head + distance - 1);
	}
	else if (source->tids == TIDS_PULLED || (queue && queue->ended) ||
			 source->am->peek(source->scan, direction,
							  (int) (distance -
									 (source->tids == TIDS_FROM_LEAVES ?
										  queued :
										  queue && queue->scan_is_on_head)),
							  &found, 1) != 1)
		return false;

	*entry = (ComingEntry){found.block, found.offset, distance <= queued};
	entry->is_awaited = entry->is_queued &&
						block_reader_is_under_way(source->lookahead->reader,
												  found.block);
	if (has_tuples)
	{
		tuples = tuples ? tuples :
						  source->am->leaves->current_tuples(source->scan);
		entry->tuple = (IndexTuple) (tuples + found.tuple_offset);
		entry->descriptor = source->scan->xs_itupdesc;
	}
	return true;
}

/* Leaves the scan with the pins that stock would hold. */
void
row_source_release_pins(RowSource *source)
{
	if (source->queued)
	{
		tid_queue_release_pins(&source->lookahead->queue);
		block_reader_release_pins(source->lookahead->reader);
	}
}

void
row_source_end(RowSource *source)
{
	if (source->queued)
		leave_queue(source, LONG_SCAN);
	visibility_map_release(&source->map);
}
