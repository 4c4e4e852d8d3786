/*
 * tid_queue.c
 *	  The index entries between the consumer and the look-ahead.
 *
 *	consumed | queued                   | still in the index
 *	  . . .  | 17 | 18 | 19 | 20 | 21   |  . . .
 *			   head                       tail
 *
 * Entries arrive in two ways.  "Copying" takes those that the scan has already
 * collected from its current page, which costs next to nothing.  "Stepping"
 * calls index_getnext_tid(), which may read the index.
 *
 * The TidSource says where the scan itself is.  It stays at the head if entries
 * are only peeked at.  Otherwise it is at the tail, and what the consumer would
 * have asked of it is kept in held_leaves.c or pulled_reports.c.
 *
 * The visibility map is read as an entry arrives, when the scan still pins its
 * leaf.  idx_tup_read counts an entry when it is consumed, as on stock.
 */
#include "postgres.h"

#include "scan/tid_queue.h"

#define INITIAL_CAPACITY 256

void
tid_queue_init(TidQueue *queue, SearchHints *search_hints, const IndexAm *am,
			   TidSource source, VisibilityMap *map, Counters *counters)
{
	IndexScanDesc scan = search_hints->scan;

	*queue = (TidQueue){
		.scan = scan,
		.search_hints = search_hints,
		.am = am,
		.source = source,
		.entries = palloc_array(QueuedTid, INITIAL_CAPACITY),
		.mask = INITIAL_CAPACITY - 1,
		.map = map,
		.held = {am->leaves, scan},
	};

	Assert(source != TIDS_UNAVAILABLE);
	Assert(source == TIDS_PULLED || am->peek);
	Assert(source != TIDS_FROM_LEAVES || am->leaves);

	if (source == TIDS_PULLED)
		queue->reports = pulled_reports_create(scan, am);
	else if (am->leaves)
	{
		queue->leaf_hints = leaf_hints_create(scan, &counters->index);
		queue->map_cache = map ? palloc0_object(MapCache) : NULL;
	}
}

/* Continues a scan from wherever it has got to by itself. */
void
tid_queue_take_over(TidQueue *queue, ScanDirection direction)
{
	const LeafOps *leaves = queue->am->leaves;

	Assert(queue->head == queue->tail);
	Assert(queue->held.count == 0);
	queue->direction = direction;
	queue->start = queue->head;
	queue->leaves_read = leaves && leaves->current_leaf(queue->scan) !=
									   InvalidBlockNumber;
	if (queue->map_cache)
		map_cache_forget(queue->map_cache);
	if (queue->source == TIDS_FROM_LEAVES)
	{
		leaves->collect_prior_kill(queue->scan);
		queue->tuples = leaves->current_tuples(queue->scan);
	}
}

/* Returns how many of that many entries can be stored side by side at the tail. */
static int
make_room(TidQueue *queue, int count)
{
	size_t capacity = queue->mask + 1;

	Assert(count <= INITIAL_CAPACITY);
	if (queue->tail - queue->head + count > capacity)
	{
		/* With both halves alike, every position still finds its entry. */
		queue->entries = repalloc_array(queue->entries, QueuedTid,
										2 * capacity);
		memcpy(queue->entries + capacity, queue->entries,
			   sizeof(QueuedTid) * capacity);
		capacity *= 2;
		queue->mask = capacity - 1;
	}
	return (int) Min((size_t) count, capacity - (queue->tail & queue->mask));
}

/* Adds the entries that have been stored at the tail. */
static void
admit(TidQueue *queue, int count)
{
	QueuedTid *entries = tid_queue_at(queue, queue->tail);

	if (queue->map_cache)
	{
		for (int i = 0; i < count; i++)
			entries[i].all_visible =
				map_cache_test(queue->map_cache, queue->map, entries[i].block);
	}
	else if (queue->map)
	{
		for (int i = 0; i < count; i++)
			entries[i].all_visible = visibility_map_test(queue->map,
														 entries[i].block);
	}
	queue->tail += count;
	Assert(queue->tail - queue->head <= (uint64) queue->mask + 1);
}

/* Adds up to that many entries from the scan's current page; returns how many. */
int
tid_queue_copy(TidQueue *queue, int count)
{
	int skip = 1;

	if (queue->source == TIDS_PULLED || queue->ended)
		return 0;
	if (queue->source == TIDS_PEEKED)
		skip += (int) (queue->tail - queue->head) - queue->scan_is_on_head;

	count = make_room(queue, count);
	count = queue->am->peek(queue->scan, queue->direction, skip,
							tid_queue_at(queue, queue->tail), count);
	if (queue->source == TIDS_FROM_LEAVES)
		queue->am->leaves->consume(queue->scan, queue->direction, count);
	admit(queue, count);
	return count;
}

/*
 * Adds the entry after those that can be copied, and has up to so many of the
 * leaves after its own read.  Returns false at the end.
 */
bool
tid_queue_step(TidQueue *queue, int64 leaves_to_hint)
{
	IndexScanDesc scan = queue->scan;
	ItemPointer	  tid;

	if (queue->ended)
		return false;
	Assert(queue->source != TIDS_PEEKED || queue->head == queue->tail);
	if (queue->source == TIDS_FROM_LEAVES && queue->head < queue->tail)
		held_leaves_add(&queue->held, queue->tail);

	if (queue->leaf_hints)
		tid = leaf_hints_step(queue->leaf_hints, queue->direction,
							  leaves_to_hint);
	else
		tid = search_hints_next_tid(queue->search_hints, queue->direction);
	if (tid == NULL)
	{
		queue->ended = true;
		return false;
	}
	queue->leaves_read++;
	if (queue->map_cache)
		map_cache_forget(queue->map_cache);

	make_room(queue, 1);
	if (queue->source == TIDS_PULLED)
	{
		queued_tid_set(tid_queue_at(queue, queue->tail), tid);
		pulled_reports_push(queue->reports);
	}
	else if (queue->am->peek(scan, queue->direction, 0,
							 tid_queue_at(queue, queue->tail), 1) != 1)
		elog(ERROR, "index scan does not hold the entry that it returned");

	if (queue->source == TIDS_PEEKED)
		queue->scan_is_on_head = true;
	else
		pgstat_count_index_tuples(scan->indexRelation, -1);
	admit(queue, 1);
	return true;
}

/* The part of tid_queue_pop() for pulled and peeked entries. */
IndexScanDesc
tid_queue_report(TidQueue *queue, const QueuedTid *entry)
{
	IndexScanDesc scan = queue->scan;

	if (queue->source == TIDS_PULLED)
	{
		pgstat_count_index_tuples(scan->indexRelation, 1);
		return pulled_reports_pop(queue->reports);
	}

	Assert(queue->source == TIDS_PEEKED);
	if ((!queue->scan_is_on_head &&
		 index_getnext_tid(scan, queue->direction) == NULL) ||
		ItemPointerGetBlockNumber(&scan->xs_heaptid) != entry->block ||
		ItemPointerGetOffsetNumber(&scan->xs_heaptid) != entry->offset)
		elog(ERROR, "index scan did not return the entry that it held");
	queue->scan_is_on_head = false;
	return scan;
}

/* The entry just consumed is dead to everyone. */
void
tid_queue_mark_dead(TidQueue *queue, const QueuedTid *entry)
{
	/* A standby's idea of dead is not the primary's.  Pulled scans never mark. */
	if (queue->scan->xactStartedInRecovery || queue->source == TIDS_PULLED)
		return;
	if (queue->source == TIDS_PEEKED)
		queue->scan->kill_prior_tuple = true;
	else
		held_leaves_mark_dead(&queue->held, entry);
}

void
tid_queue_release_pins(TidQueue *queue)
{
	held_leaves_release_pins(&queue->held);
	if (queue->leaf_hints)
		leaf_hints_release_pins(queue->leaf_hints);
}

/* The most that the entries take, given that rings and chunks are powers of two. */
Size
tid_queue_bytes(const TidQueue *queue)
{
	Size bytes = (queue->tail - queue->head) * sizeof(QueuedTid);

	if (queue->reports)
		bytes += pulled_reports_bytes(queue->reports);
	return 2 * bytes + (queue->tuples ? (Size) queue->held.count * BLCKSZ : 0);
}

/* Drops the entries.  Unless they were peeked, the scan has to start over. */
void
tid_queue_clear(TidQueue *queue)
{
	while (queue->held.count > 0)
		held_leaves_release_oldest(&queue->held);
	if (queue->reports)
		pulled_reports_clear(queue->reports);
	queue->head = queue->tail;
	queue->ended = false;
	queue->scan_is_on_head = false;
}
