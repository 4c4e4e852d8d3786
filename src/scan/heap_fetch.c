/*
 * heap_fetch.c
 *	  Fetches the heap rows of queued TIDs.
 *
 * Knowing the next TIDs makes even a cached scan faster.  Their pages are drawn
 * into the CPU's cache in good time, and one content lock settles a whole run
 * of TIDs on the same page.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "core/heap_pin.h"
#include "core/shared_buffers.h"
#include "scan/heap_fetch.h"

/* How many entries ahead the CPU is told of a line pointer, and of its tuple. */
#define LINE_DISTANCE PIPELINE_ENTRIES
#define TUPLE_DISTANCE ((PIPELINE_ENTRIES + 1) / 3)

void
heap_fetch_init(HeapFetch *fetch, TidQueue *queue, BlockReader *reader,
				TupleTableSlot *slot)
{
	*fetch = (HeapFetch){
		.queue = queue,
		.reader = reader,
		.pin = heap_pin_of(queue->scan),
		.slot = slot,

		/* SERIALIZABLE has to lock and check each row as it is read. */
		.batches = !IsolationIsSerializable(),
	};
}

void
heap_fetch_take_over(HeapFetch *fetch)
{
	fetch->block = *fetch->pin ? BufferGetBlockNumber(*fetch->pin) :
								 InvalidBlockNumber;
	fetch->settled_until = 0;
	fetch->is_warming = false;
}

static inline const QueuedTid *
upcoming_cached_entry(const TidQueue *queue, int distance)
{
	const QueuedTid *entry = tid_queue_at(queue, queue->head + distance);

	return queue->head + distance < queue->tail &&
				   entry->hint != InvalidBuffer &&
				   OffsetNumberIsValid(entry->offset) ?
			   entry :
			   NULL;
}

/*
 * These pages are not pinned, so the line pointer may be anything.  It is used
 * only to form an address to prefetch, which cannot fault.
 */
static inline void
warm_cpu_cache(const TidQueue *queue)
{
	const QueuedTid *entry = upcoming_cached_entry(queue, LINE_DISTANCE);

	if (entry)
		shared_buffers_warm(entry->hint, entry->offset);
#ifndef USE_VALGRIND
	entry = upcoming_cached_entry(queue, TUPLE_DISTANCE);
	if (entry && entry->offset <= MaxHeapTuplesPerPage)
	{
		PageHeader	page = (PageHeader) BufferGetBlock(entry->hint);
		const char *tuple = (const char *) page +
							page->pd_linp[entry->offset - 1].lp_off;

		__builtin_prefetch(tuple);
		__builtin_prefetch(tuple + 48);
	}
#endif
}

/* The first entries had none before them to do this, and may be all there are. */
static void
start_warming(HeapFetch *fetch)
{
	for (int distance = 0; distance < LINE_DISTANCE; distance++)
	{
		const QueuedTid *entry = upcoming_cached_entry(fetch->queue, distance);

		if (entry)
			shared_buffers_warm(entry->hint, entry->offset);
	}
	fetch->is_warming = true;
}

void
heap_fetch_turn_page(HeapFetch *fetch, const QueuedTid *entry)
{
	if (unlikely(!fetch->is_warming))
		start_warming(fetch);
	warm_cpu_cache(fetch->queue);
	leave_heap_page(fetch->queue->scan);
	*fetch->pin = block_reader_read(fetch->reader, entry->block, entry->hint);
	fetch->block = entry->block;
	fetch->settled_until = 0;
	enter_heap_page(fetch->queue->scan, entry->block);
}

/*
 * Finds a TID's visible version where that is plain from the page alone.  The
 * query may never get to this TID, so nothing here can fail or leave a trace.
 */
static inline OffsetNumber
plainly_visible_version(Page page, OffsetNumber offset, bool all_visible,
						TransactionId horizon)
{
	const uint16 settled = HEAP_XMIN_COMMITTED | HEAP_XMAX_INVALID;
	OffsetNumber last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	ItemId		 line;
	HeapTupleHeader tuple;
	TransactionId	xmin;

	if (offset < FirstOffsetNumber || offset > last)
		return InvalidOffsetNumber;
	line = PageGetItemId(page, offset);
	if (ItemIdIsRedirected(line))
	{
		offset = ItemIdGetRedirect(line);
		if (offset < FirstOffsetNumber || offset > last)
			return InvalidOffsetNumber;
		line = PageGetItemId(page, offset);
	}
	if (!ItemIdIsNormal(line) ||
		ItemIdGetOffset(line) > BLCKSZ - SizeofHeapTupleHeader)
		return InvalidOffsetNumber;
	if (all_visible)
		return offset;

	tuple = (HeapTupleHeader) ((char *) page + ItemIdGetOffset(line));
	if ((tuple->t_infomask & settled) != settled)
		return InvalidOffsetNumber;
	xmin = HeapTupleHeaderGetXmin(tuple);
	return !TransactionIdIsNormal(xmin) ||
				   NormalTransactionIdPrecedes(xmin, horizon) ?
			   offset :
			   InvalidOffsetNumber;
}

/* Settles the entry just consumed, and those after it on the same page. */
static inline void
settle_run(HeapFetch *fetch, Page page, Snapshot snapshot)
{
	const TidQueue *queue = fetch->queue;
	bool all_visible = PageIsAllVisible(page) && !snapshot->takenDuringRecovery;
	uint64	   position = queue->head - 1;
	QueuedTid *entry = tid_queue_at(queue, position);

	do
	{
		entry->visible_offset = plainly_visible_version(page, entry->offset,
														all_visible,
														snapshot->xmin);
		entry = tid_queue_at(queue, ++position);
	} while (position < queue->tail && entry->block == fetch->block);
	fetch->settled_until = position;
}

/* The part of heap_fetch_row() that needs the content lock. */
OffsetNumber
heap_fetch_find_version(HeapFetch *fetch, QueuedTid *entry)
{
	IndexScanDesc scan = fetch->queue->scan;
	Buffer		  buffer = *fetch->pin;
	OffsetNumber  offset = InvalidOffsetNumber;
	bool		  dead = false;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (fetch->batches && fetch->queue->head > fetch->settled_until)
	{
		settle_run(fetch, BufferGetPage(buffer), scan->xs_snapshot);
		offset = heap_fetch_settled_version(fetch, entry);
	}
	if (offset == InvalidOffsetNumber)
	{
		ItemPointerData tid;
		HeapTupleData	tuple;

		ItemPointerSet(&tid, entry->block, entry->offset);
		if (heap_hot_search_buffer(&tid, scan->heapRelation, buffer,
								   scan->xs_snapshot, &tuple, &dead, true))
			offset = ItemPointerGetOffsetNumber(&tid);
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	if (dead)
		tid_queue_mark_dead(fetch->queue, entry);
	return offset;
}
