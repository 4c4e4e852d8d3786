/*
 * tid_queue.h
 *	  The index entries between the consumer and the look-ahead.
 */
#ifndef PREFETCH_SCAN_TID_QUEUE_H
#define PREFETCH_SCAN_TID_QUEUE_H

#include "access/relscan.h"
#include "pgstat.h"

#include "am/btree_leaf_hints.h"
#include "am/index_am.h"
#include "am/map_cache.h"
#include "am/search_hints.h"
#include "scan/held_leaves.h"
#include "scan/pulled_reports.h"

typedef enum TidSource
{
	TIDS_UNAVAILABLE,
	TIDS_FROM_LEAVES, /* a B-tree scan runs ahead, a leaf at a time */
	TIDS_PULLED,	  /* another scan runs ahead, an entry at a time */
	TIDS_PEEKED,	  /* the scan stays with the consumer */
} TidSource;

typedef struct TidQueue
{
	IndexScanDesc  scan;
	SearchHints	  *search_hints;
	ScanDirection  direction;
	const IndexAm *am;
	TidSource	   source;

	/* A ring, whose size is a power of two.  Positions only ever grow. */
	QueuedTid *entries;
	uint32	   mask;
	uint64	   head;  /* the next entry to be consumed */
	uint64	   tail;  /* the next to be added */
	uint64	   start; /* where this scan began */
	bool	   ended; /* a B-tree would start over if asked again */

	VisibilityMap *map;		   /* NULL unless the scan is index-only */
	MapCache	  *map_cache;  /* B-tree only */
	LeafHints	  *leaf_hints; /* B-tree only */

	/* TIDS_FROM_LEAVES */
	char	  *tuples; /* of the leaf that the scan is on */
	HeldLeaves held;
	uint64	   leaves_read;

	/* TIDS_PULLED */
	PulledReports *reports;

	/* TIDS_PEEKED */
	bool scan_is_on_head; /* it has already returned the entry at the head */
} TidQueue;

extern void tid_queue_init(TidQueue *queue, SearchHints *search_hints,
						   const IndexAm *am, TidSource source,
						   VisibilityMap *map, Counters *counters);
extern void tid_queue_take_over(TidQueue *queue, ScanDirection direction);
extern int	tid_queue_copy(TidQueue *queue, int count);
extern bool tid_queue_step(TidQueue *queue, int64 leaves_to_hint);
extern IndexScanDesc tid_queue_report(TidQueue *queue, const QueuedTid *entry);
extern void tid_queue_mark_dead(TidQueue *queue, const QueuedTid *entry);
extern void tid_queue_release_pins(TidQueue *queue);
extern Size tid_queue_bytes(const TidQueue *queue);
extern void tid_queue_clear(TidQueue *queue);

static inline QueuedTid *
tid_queue_at(const TidQueue *queue, uint64 position)
{
	return &queue->entries[position & queue->mask];
}

/*
 * Consumes an entry.  *report describes it as the scan would have right after
 * returning it.  Both last until the queue is next used.
 */
static inline QueuedTid *
tid_queue_pop(TidQueue *queue, bool index_only, IndexScanDesc *report)
{
	QueuedTid *entry = tid_queue_at(queue, queue->head);

	Assert(queue->head < queue->tail);
	if (queue->source == TIDS_FROM_LEAVES)
	{
		if (unlikely(queue->held.oldest &&
					 queue->held.oldest->end == queue->head))
			held_leaves_release_oldest(&queue->held);
		if (index_only)
		{
			char *tuples = queue->held.oldest ? queue->held.oldest->tuples :
												queue->tuples;

			queue->scan->xs_itup = (IndexTuple) (tuples + entry->tuple_offset);
			ItemPointerSet(&queue->scan->xs_heaptid, entry->block,
						   entry->offset);
		}
		pgstat_count_index_tuples(queue->scan->indexRelation, 1);
		*report = queue->scan;
	}
	else
		*report = tid_queue_report(queue, entry);
	queue->head++;
	return entry;
}

#endif
