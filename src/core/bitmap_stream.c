/*
 * bitmap_stream.c
 *	  Supplies the pages for a Bitmap Heap Scan's read stream, from 18 on.
 *
 * Core's stream falls short of the device in three ways.  Its reads queue for
 * a few I/O workers, its distance starts from 1 at each rescan, and it stays
 * near 1 if most pages are cached.  Advice ahead of the stream mends all three.
 *
 * Only the stream's callback sees every page: a filter may reject all rows, and
 * a parallel scan's processes share one iterator.  So we give the scan a stream
 * like its own, with our callback.  That does what core's does until a page has
 * to come from the device, and then turns to bitmap_queue.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "core/async_reads.h"
#include "core/bitmap_heap.h"
#include "core/hint_guard.h"
#include "core/shared_buffers.h"
#include "reader/observe.h"
#include "scan/bitmap_queue.h"
#include "settings.h"

#if BITMAP_SCANS_USE_STREAM

#if PG_VERSION_NUM >= 190000

#define begin_bitmap_heap_scan(node) \
	table_beginscan_bm((node)->ss_currentRelation, \
					   (node)->ps.state->es_snapshot, 0, NULL, \
					   (ScanRelIsReadOnly(node) ? SO_HINT_REL_READ_ONLY : \
												  SO_NONE) | \
						   ((node)->ps.state->es_instrument & INSTRUMENT_IO ? \
								SO_SCAN_INSTRUMENT : \
								SO_NONE))

/* For EXPLAIN's option IO. */
static inline void
instrument_heap_stream(HeapScanDesc scan)
{
	if (scan->rs_base.rs_instrument)
		read_stream_enable_stats(scan->rs_read_stream,
								 &scan->rs_base.rs_instrument->io);
}

#else

/* Of its type, heap_beginscan() makes nothing but a stream, which we would replace. */
static inline TableScanDesc
begin_bitmap_heap_scan(ScanState *node)
{
	TableScanDesc scan = heap_beginscan(node->ss_currentRelation,
										node->ps.state->es_snapshot, 0, NULL,
										NULL, SO_ALLOW_PAGEMODE);

	StaticAssertStmt(sizeof(BitmapHeapScanDescData) == sizeof(HeapScanDescData),
					 "a bitmap scan has no state of its own");
	scan->rs_flags |= SO_TYPE_BITMAPSCAN;
	return scan;
}

#define instrument_heap_stream(scan) ((void) 0)

#endif

typedef struct BitmapStream
{
	BitmapRun			*run;
	BitmapHeapScanState *node;
	HeapScanDesc		 scan;
	int					 depth;
	bool				 forced;

	uint64 handed; /* pages, on the scale of pages_consumed() */

	/* Watching for a miss; see find_miss(). */
	int64 reads_seen; /* the backend's, on any relation */
	int	  lookups_left;
	int64 resume_at_us;

	/* NULL until first needed. */
	ReadPolicy	*policy;
	BitmapQueue *queue;
	bool		 queued;
} BitmapStream;

static inline uint64
pages_consumed(const BitmapStream *stream)
{
	return stream->node->stats.exact_pages + stream->node->stats.lossy_pages;
}

static inline int
pages_unconsumed(const BitmapStream *stream)
{
	return (int) (stream->handed - pages_consumed(stream));
}

/* The stream asks for more just after a wait, and before that page is consumed. */
static inline int
pages_in_stream(const BitmapStream *stream)
{
	return Max(pages_unconsumed(stream) - 1, 0);
}

/*
 * The bitmap's next page that heapam would read.  Pages added to the table since
 * the scan began hold no visible row, but SERIALIZABLE must see their conflicts.
 */
static inline bool
take_page(BitmapHeapScanState *node, BitmapPage *page)
{
	HeapScanDesc scan = (HeapScanDesc) node->ss.ss_currentScanDesc;

	while (tbm_iterate(&scan->rs_base.st.rs_tbmiterator, page))
	{
		CHECK_FOR_INTERRUPTS();
		if (page->blockno < scan->rs_nblocks || IsolationIsSerializable())
		{
			if (node->pstate)
				bitmap_run_note_page(query_node_known(&node->ss.ps)->bitmap_run,
									 page);
			return true;
		}
	}
	return false;
}

static void
stop_queue(void *argument, bool for_good)
{
	BitmapStream *stream = argument;

	if (stream->queued)
		bitmap_queue_pause(stream->queue, pages_unconsumed(stream));
	if (!for_good)
		return;

	/* Queued pages point into the bitmap, which is about to be freed. */
	if (stream->queued)
		bitmap_queue_clear(stream->queue);
	stream->queued = false;
	stream->handed = pages_consumed(stream);
}

/*
 * The policy judges by this process's input counter and sleeps.  With I/O
 * workers, the first never moves, and there is a sleep even for a page in the
 * kernel's cache.  So we ask first: advice moves the counter if it starts a read.
 */
static bool
advice_starts_read(Relation heap, BlockNumber block)
{
	int64 input = process_usage_now().input;

	advise_for_hint(heap, block, 1);
	return process_usage_now().input != input;
}

/* A device that matters will have used up this much time before we look again. */
static void
suspend_watch(BitmapStream *stream)
{
	stream->resume_at_us = clock_us() + SLOW_READ_US;
}

/*
 * The stream does not tell of its misses.  Whenever the backend has read
 * something, we look the next few pages up in shared buffers ourselves.
 */
static bool
find_miss(BitmapStream *stream, BlockNumber block)
{
	if (stream->reads_seen != observed_reads() && stream->lookups_left == 0 &&
		clock_us() >= stream->resume_at_us)
		stream->lookups_left = CHECK_INTERVAL;
	if (stream->lookups_left == 0 || block >= stream->scan->rs_nblocks)
		return false;

	if (shared_buffers_find(stream->scan->rs_base.rs_rd, block) ==
		InvalidBuffer)
	{
		stream->lookups_left = 0;
		return true;
	}
	if (--stream->lookups_left == 0)
		suspend_watch(stream);
	return false;
}

/*
 * The stream mostly calls us within a batch of reads, where we must neither wait
 * for I/O nor start any.  Returns whether it did, and the batch has to be resumed.
 */
static bool
leave_batch(void)
{
	bool in_batch = reads_are_held_back();

	if (in_batch)
		submit_reads();
	return in_batch;
}

/* Is this page missing, with core unlikely to keep the device busy by itself? */
static bool
may_need_queue(BitmapStream *stream, BlockNumber block)
{
	return stream->forced ||
		   (!(stream->policy &&
			  bitmap_core_suffices(stream->policy, pages_in_stream(stream),
								   stream->depth)) &&
			find_miss(stream, block));
}

/* Should look-ahead begin at this page? */
static bool
should_queue(BitmapStream *stream, BlockNumber block)
{
	Relation heap = stream->scan->rs_base.rs_rd;

	if (!stream->forced)
	{
		if (stream->policy && read_policy_looks_ahead(stream->policy))
			return true;
		if (!advice_starts_read(heap, block))
		{
			suspend_watch(stream);
			return false;
		}
	}
	if (stream->policy == NULL)
		stream->policy = read_policy_create(heap);
	read_policy_note_miss(stream->policy);
	return read_policy_looks_ahead(stream->policy);
}

static pg_noinline void
consider_queue(BitmapStream *stream, const TBMIterateResult *page)
{
	PlanState	 *node = &stream->node->ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	bool		  is_needed = may_need_queue(stream, page->blockno);
	bool		  in_batch = is_needed && leave_batch();

	if (is_needed && should_queue(stream, page->blockno))
	{
		if (stream->queue == NULL)
			stream->queue = bitmap_queue_create(&stream->run->hints,
												stream->policy, take_page);
		bitmap_queue_start(stream->queue, page);
		stream->queued = true;
		bitmap_run_note_lookahead(stream->run);
	}
	if (in_batch)
		hold_back_reads();
	stream->reads_seen = observed_reads();
	MemoryContextSwitchTo(caller);
}

static bool
next_queued_page(BitmapStream *stream, TBMIterateResult *page)
{
	bool in_batch = leave_batch();
	bool found = bitmap_queue_next(stream->queue, pages_in_stream(stream),
								   page);

	if (in_batch)
		hold_back_reads();
	return found;
}

static inline bool
next_page(BitmapStream *stream, TBMIterateResult *page)
{
	bitmap_run_note_work(stream->run);
	if (stream->queued && bitmap_queue_is_idle(stream->queue))
		stream->queued = false;
	if (likely(!stream->queued))
	{
		if (!take_page(stream->node, page))
			return false;
		if (unlikely(stream->reads_seen != observed_reads() ||
					 stream->lookups_left > 0 || stream->forced))
			consider_queue(stream, page);
	}
	return !stream->queued || next_queued_page(stream, page);
}

/* After the last page the stream calls no more, however many it still holds. */
static pg_noinline void
notify_listener(BitmapStream *stream, bool is_last_call)
{
	bool in_batch = leave_batch();

	bitmap_run_notify(stream->run, is_last_call);
	if (in_batch)
		hold_back_reads();
}

static BlockNumber
next_block(ReadStream *read_stream, void *argument, void *per_buffer_data)
{
	BitmapStream	 *stream = argument;
	TBMIterateResult *page = per_buffer_data;
	bool			  has_page = next_page(stream, page);

	stream->handed += has_page;
	if (unlikely(stream->run->listener.notify != NULL))
		notify_listener(stream, !has_page);
	return has_page ? page->blockno : InvalidBlockNumber;
}

/* The node begins a scan of its own only if it finds none. */
void
bitmap_heap_attach(BitmapRun *run, int depth)
{
	BitmapHeapScanState *node = castNode(BitmapHeapScanState, run->hints.node);
	BitmapStream		*stream = palloc_object(BitmapStream);

	Assert(node->ss.ss_currentScanDesc == NULL);
	node->ss.ss_currentScanDesc = begin_bitmap_heap_scan(&node->ss);
	*stream = (BitmapStream){
		.run = run,
		.node = node,
		.scan = (HeapScanDesc) node->ss.ss_currentScanDesc,
		.forced = prefetch_scan_force_lookahead,
		.reads_seen = observed_reads(),
		.depth = depth,
	};

	run->on_stop = stop_queue;
	run->argument = stream;

	if (stream->scan->rs_read_stream)
		read_stream_end(stream->scan->rs_read_stream);
	stream->scan->rs_read_stream = read_stream_begin_relation(
		READ_STREAM_DEFAULT | READ_STREAM_USE_BATCHING,
		stream->scan->rs_strategy, node->ss.ss_currentRelation, MAIN_FORKNUM,
		next_block, stream, sizeof(TBMIterateResult));
	instrument_heap_stream(stream->scan);
}

#endif
