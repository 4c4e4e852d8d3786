/*
 * heap_fetch.h
 *	  Fetches the heap rows of queued TIDs.
 */
#ifndef PREFETCH_SCAN_HEAP_FETCH_H
#define PREFETCH_SCAN_HEAP_FETCH_H

#include "access/heapam.h"

#include "scan/tid_queue.h"
#include "reader/block_reader.h"

typedef struct HeapFetch
{
	TidQueue	   *queue;
	BlockReader	   *reader;
	Buffer		   *pin;  /* the index scan's own, so modes can alternate */
	TupleTableSlot *slot; /* NULL if only visibility matters */
	bool			batches;
	bool			is_warming; /* the CPU has been told of the next entries */
	BlockNumber		block;		/* under the pin, if there is one */
	uint64 settled_until;		/* entries before this have a visible_offset */
} HeapFetch;

extern void heap_fetch_init(HeapFetch *fetch, TidQueue *queue,
							BlockReader *reader, TupleTableSlot *slot);
extern void heap_fetch_take_over(HeapFetch *fetch);
extern void heap_fetch_turn_page(HeapFetch *fetch, const QueuedTid *entry);
extern OffsetNumber heap_fetch_find_version(HeapFetch *fetch, QueuedTid *entry);

static inline bool
heap_fetch_is_on_page(const HeapFetch *fetch, const QueuedTid *entry)
{
	return entry->block == fetch->block && *fetch->pin != InvalidBuffer;
}

/*
 * A heap-only tuple at the root belongs to another row, which reused the TID.
 * That is tested this late because a run's tuples are not in the CPU's cache yet
 * when it is settled.  The flag cannot change under a pin.
 */
static inline OffsetNumber
heap_fetch_settled_version(const HeapFetch *fetch, const QueuedTid *entry)
{
	Page		 page = BufferGetPage(*fetch->pin);
	OffsetNumber offset = entry->visible_offset;

	if (fetch->queue->head > fetch->settled_until ||
		offset == InvalidOffsetNumber)
		return InvalidOffsetNumber;
	if (offset == entry->offset &&
		HeapTupleHeaderIsHeapOnly(
			(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset))))
		return InvalidOffsetNumber;
	return offset;
}

/* Does for the entry just consumed what index_fetch_heap() would, on its page. */
static inline bool
heap_fetch_row(HeapFetch *fetch, QueuedTid *entry, IndexScanDesc report)
{
	IndexScanDesc scan = fetch->queue->scan;
	OffsetNumber  offset = heap_fetch_settled_version(fetch, entry);

	if (offset == InvalidOffsetNumber)
		offset = heap_fetch_find_version(fetch, entry);
	if (offset == InvalidOffsetNumber)
		return false;

	/* A pin keeps a visible row in place, so this needs no lock. */
	if (fetch->slot)
	{
		HeapTuple tuple =
			&((BufferHeapTupleTableSlot *) fetch->slot)->base.tupdata;
		Page   page = BufferGetPage(*fetch->pin);
		ItemId line = PageGetItemId(page, offset);

		tuple->t_data = (HeapTupleHeader) PageGetItem(page, line);
		tuple->t_len = ItemIdGetLength(line);
		tuple->t_tableOid = RelationGetRelid(scan->heapRelation);
		ItemPointerSet(&tuple->t_self, entry->block, offset);
		ExecStoreBufferHeapTuple(tuple, fetch->slot, *fetch->pin);
	}
	ItemPointerSetOffsetNumber(&report->xs_heaptid, offset);
	pgstat_count_heap_fetch(scan->indexRelation);
	return true;
}

#endif
