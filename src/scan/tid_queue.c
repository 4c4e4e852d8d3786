/*
 * tid_queue.c
 *	  The index entries between the consumer and the look-ahead.
 *
 * Entries arrive in two ways.  "Copying" takes those that the scan has already
 * collected from its current page, which costs next to nothing.  "Stepping"
 * calls index_getnext_tid(), which may read the index.
 *
 * The visibility map is read as an entry arrives, when the scan still pins its
 * leaf.  idx_tup_read counts an entry when it is consumed, as on stock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"

#include "scan/tid_queue.h"

#define INITIAL_CAPACITY 256

/* With a leaf per entry, as for a scattered list, this still fills any usual depth. */
#define MAX_HELD_LEAVES 128

void
tid_queue_init(TidQueue *queue, IndexScanDesc scan, IndexKind kind,
			   TidSource source, VisibilityMap *map, Counters *counters)
{
	*queue = (TidQueue){
		.scan = scan,
		.kind = kind,
		.source = source,
		.entries = palloc_array(QueuedTid, INITIAL_CAPACITY),
		.mask = INITIAL_CAPACITY - 1,
		.map = map,
	};
	if (source == TIDS_PULLED)
		queue->reports = palloc_array(IndexScanDesc, INITIAL_CAPACITY);
	else if (kind == INDEX_KIND_BTREE)
	{
		queue->peek = btree_peek;
		queue->leaf_hints = leaf_hints_create(scan, &counters->index);
		queue->map_cache = map ? palloc0_object(MapCache) : NULL;
	}
	else
		queue->peek = kind == INDEX_KIND_HASH ? hash_peek : gist_peek;
}

/* Continues a scan from wherever it has got to by itself. */
void
tid_queue_take_over(TidQueue *queue, ScanDirection direction)
{
	Assert(queue->head == queue->tail);
	queue->direction = direction;
	queue->start = queue->head;
	queue->leaves_read = queue->kind == INDEX_KIND_BTREE &&
						 btree_current_leaf(queue->scan) != InvalidBlockNumber;
	if (queue->map_cache)
		map_cache_forget(queue->map_cache);
	if (queue->source == TIDS_FROM_LEAVES)
	{
		btree_collect_prior_kill(queue->scan);
		queue->tuples = btree_current_tuples(queue->scan);
	}
}

/* Doubles a ring.  With both halves alike, every position finds its element. */
static void *
double_ring(void *ring, size_t bytes)
{
	ring = repalloc(ring, 2 * bytes);
	memcpy((char *) ring + bytes, ring, bytes);
	return ring;
}

/* Returns how many of that many entries can be stored side by side at the tail. */
static int
make_room(TidQueue *queue, int count)
{
	size_t capacity = queue->mask + 1;

	Assert(count <= INITIAL_CAPACITY);
	if (queue->tail - queue->head + count > capacity)
	{
		queue->entries = double_ring(queue->entries,
									 sizeof(QueuedTid) * capacity);
		if (queue->reports)
			queue->reports = double_ring(queue->reports,
										 sizeof(IndexScanDesc) * capacity);
		capacity *= 2;
		queue->mask = capacity - 1;
	}
	return (int) Min((size_t) count, capacity - (queue->tail & queue->mask));
}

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
	count = queue->peek(queue->scan, queue->direction, skip,
						tid_queue_at(queue, queue->tail), count);
	if (queue->source == TIDS_FROM_LEAVES)
		btree_consume(queue->scan, queue->direction, count);
	admit(queue, count);
	return count;
}

/*
 * May the scan read on while entries are queued?  It gets no further ahead than
 * the consumer has come, which bounds what an early stop wastes of the index.
 */
bool
tid_queue_may_step_early(const TidQueue *queue)
{
	uint64 allowed;

	if (queue->ended || queue->source == TIDS_PEEKED)
		return false;
	if (queue->source == TIDS_PULLED)
		return queue->tail - queue->head < queue->head - queue->start + 8;

	/* Leaf hints draw on the same allowance. */
	allowed = queue->leaves_read - queue->held_leaves;
	if (leaf_hints_active(queue->leaf_hints))
		allowed = (allowed + 1) / 2;
	return (uint64) queue->held_leaves < Min(allowed, MAX_HELD_LEAVES) &&
		   btree_can_hold_leaf(queue->scan);
}

static void
hold_leaf(TidQueue *queue)
{
	HeldLeaf *leaf = btree_hold_leaf(queue->scan);

	leaf->end = queue->tail;
	if (queue->oldest_leaf)
		queue->newest_leaf->next = leaf;
	else
		queue->oldest_leaf = leaf;
	queue->newest_leaf = leaf;
	queue->held_leaves++;
}

void
tid_queue_release_leaf(TidQueue *queue)
{
	HeldLeaf *leaf = queue->oldest_leaf;

	queue->oldest_leaf = leaf->next;
	queue->held_leaves--;
	held_leaf_release(leaf, queue->scan);
}

/* A deep copy of what the scan has just reported. */
static IndexScanDesc
copy_report(const TidQueue *queue)
{
	IndexScanDesc scan = queue->scan;
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(queue->entries));

	/* pgvector leaves its distances unset, and never asks for a recheck. */
	int			  distances = queue->kind == INDEX_KIND_PGVECTOR ? 0 :
																   scan->numberOfOrderBys;
	IndexScanDesc copy =
		palloc(sizeof(*copy) + distances * (sizeof(Datum) + sizeof(bool)));

	*copy = *scan;
	copy->xs_orderbyvals = (Datum *) (copy + 1);
	copy->xs_orderbynulls = (bool *) (copy->xs_orderbyvals + distances);
	for (int i = 0; i < distances; i++)
	{
		copy->xs_orderbyvals[i] = scan->xs_orderbyvals[i];
		copy->xs_orderbynulls[i] = scan->xs_orderbynulls[i];
	}
	copy->xs_hitup = scan->xs_want_itup ? heap_copytuple(scan->xs_hitup) : NULL;
	MemoryContextSwitchTo(caller);
	return copy;
}

static void
free_report(IndexScanDesc report)
{
	if (report == NULL)
		return;
	if (report->xs_hitup)
		heap_freetuple(report->xs_hitup);
	pfree(report);
}

/* Adds the entry after those that can be copied.  Returns false at the end. */
bool
tid_queue_step(TidQueue *queue)
{
	IndexScanDesc scan = queue->scan;
	ItemPointer	  tid;

	if (queue->ended)
		return false;
	Assert(queue->source != TIDS_PEEKED || queue->head == queue->tail);
	if (queue->source == TIDS_FROM_LEAVES && queue->head < queue->tail)
		hold_leaf(queue);

	/* Held and hinted leaves together may outnumber the consumer's by one. */
	if (queue->leaf_hints)
		tid = leaf_hints_step(queue->leaf_hints, queue->direction,
							  (int64) queue->leaves_read + 2 -
								  2 * (int64) queue->held_leaves);
	else
		tid = index_getnext_tid(scan, queue->direction);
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
		queue->reports[queue->tail & queue->mask] = copy_report(queue);
	}
	else if (queue->peek(scan, queue->direction, 0,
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
		free_report(queue->consumed_report);
		queue->consumed_report = queue->reports[queue->head & queue->mask];
		pgstat_count_index_tuples(scan->indexRelation, 1);
		return queue->consumed_report;
	}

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
	else if (queue->oldest_leaf)
		held_leaf_mark_dead(queue->oldest_leaf, entry);
	else
		btree_mark_dead(queue->scan, entry->item);
}

void
tid_queue_release_pins(TidQueue *queue)
{
	if (!RelationNeedsWAL(queue->scan->indexRelation))
	{
		for (HeldLeaf *leaf = queue->oldest_leaf; leaf; leaf = leaf->next)
			held_leaf_unpin(leaf, queue->scan);
	}
	if (queue->leaf_hints)
		leaf_hints_release_pins(queue->leaf_hints);
}

/* Drops the entries.  Unless they were peeked, the scan has to start over. */
void
tid_queue_clear(TidQueue *queue)
{
	while (queue->oldest_leaf)
		tid_queue_release_leaf(queue);
	while (queue->reports && queue->head < queue->tail)
		free_report(queue->reports[queue->head++ & queue->mask]);
	queue->head = queue->tail;
	queue->ended = false;
	queue->scan_is_on_head = false;
}
