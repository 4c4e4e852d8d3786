/*
 * bitmap_prefetch.c
 *	  Extends a Bitmap Heap Scan's own prefetching, on PostgreSQL 17.
 *
 * The node has a second iterator, which it keeps effective_io_concurrency pages
 * ahead.  That is too few if most are cached, or if adjacent ones could share a
 * read.  We move the same iterator further on, and bitmap_queue.c advises the
 * pages that it passes.  The node prefetches again whenever we fall behind.
 *
 * Only the table AM's scan_bitmap_next_block sees every page.  So between our
 * calls the scan's rs_rd points to a stand-in, as in bitmap_index.c.
 */
#include "postgres.h"

#include "access/tableam.h"

#include "core/bitmap_heap.h"
#include "reader/observe.h"
#include "scan/bitmap_queue.h"
#include "settings.h"

#if !BITMAP_SCANS_USE_STREAM

typedef struct StandIn
{
	RelationData relation;
	Relation	 heap;
	BitmapRun	*run;
	bool		 forced;
	bool		 hit; /* the previous page, if there was one */
	uint32		 misses_in_a_row;

	/* NULL until first needed. */
	ReadPolicy	*policy;
	BitmapQueue *queue;
	bool		 queued;
} StandIn;

static TableAmRoutine stand_in_routine;

/* These are the fields that PrefetchBuffer() and scan_bitmap_next_tuple use. */
static inline void
stand_in_for_heap(StandIn *stand_in, TableScanDesc scan)
{
	Relation heap = stand_in->heap;

	stand_in->relation.rd_id = heap->rd_id;
	stand_in->relation.rd_rel = heap->rd_rel;
	stand_in->relation.rd_smgr = RelationGetSmgr(heap);
	stand_in->relation.pgstat_info = heap->pgstat_info;
	scan->rs_rd = &stand_in->relation;
}

static inline StandIn *
step_aside(TableScanDesc scan)
{
	StandIn *stand_in = (StandIn *) scan->rs_rd;

	Assert(stand_in->relation.rd_tableam == &stand_in_routine);
	scan->rs_rd = stand_in->heap;
	return stand_in;
}

/* The node's count of how far its iterator is ahead has to stay right. */
static bool
take_page(BitmapHeapScanState *node, BitmapPage *page)
{
	const TBMIterateResult *next = NULL;

	if (node->prefetch_iterator)
	{
		next = tbm_iterate(node->prefetch_iterator);
		node->prefetch_pages += next != NULL;
	}
	else if (node->shared_prefetch_iterator)
	{
		SpinLockAcquire(&node->pstate->mutex);
		node->pstate->prefetch_pages++;
		SpinLockRelease(&node->pstate->mutex);
		next = tbm_shared_iterate(node->shared_prefetch_iterator);
	}
	if (next)
		page->blockno = next->blockno;
	return next != NULL;
}

static pg_noinline void
note_miss(StandIn *stand_in, BlockNumber block)
{
	NodeHints	 *hints = &stand_in->run->hints;
	MemoryContext caller =
		MemoryContextSwitchTo(hints->node->state->es_query_cxt);

	if (stand_in->policy == NULL)
		stand_in->policy = read_policy_create(stand_in->heap);
	read_policy_note_miss(stand_in->policy);
	if (read_policy_looks_ahead(stand_in->policy))
	{
		if (stand_in->queue == NULL)
			stand_in->queue = bitmap_queue_create(hints, stand_in->policy,
												  take_page);
		bitmap_queue_start(stand_in->queue, NULL);
		bitmap_queue_follow(stand_in->queue, block, 0);
		bitmap_run_note_lookahead(stand_in->run);
		stand_in->queued = true;
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Timing every read would slow those that the kernel's cache answers.  Reads that
 * start together end together, so at a depth of 16 only every 16th has to wait.
 * An odd interval cannot keep missing those.
 */
static inline bool
is_time_to_sample(const StandIn *stand_in)
{
	return stand_in->misses_in_a_row % (CHECK_INTERVAL | 1) == 1;
}

/*
 * The node's own prefetching keeps a fast device busy as long as every page
 * misses.  It needs help if there are hits in between, or if it had a long wait.
 */
static inline bool
falls_short(const StandIn *stand_in, int64 since_us)
{
	return stand_in->hit ||
		   (since_us != 0 && clock_us() - since_us >= SLOW_READ_US);
}

static bool
next_block(TableScanDesc scan, TBMIterateResult *page)
{
	StandIn *stand_in = step_aside(scan);
	int64	 reads_before = observed_reads();
	int64	 since_us = stand_in->queued || is_time_to_sample(stand_in) ?
							clock_us() :
							0;
	bool	 has_rows = stand_in->heap->rd_tableam->scan_bitmap_next_block(scan,
																		   page);
	bool	 missed = observed_reads() != reads_before;

	bitmap_run_note_work(stand_in->run);
	if (unlikely(stand_in->queued))
	{
		bitmap_queue_follow(stand_in->queue, page->blockno, since_us);
		stand_in->queued = !bitmap_queue_is_idle(stand_in->queue);
	}
	else if (unlikely(stand_in->forced ||
					  (missed && falls_short(stand_in, since_us))))
		note_miss(stand_in, page->blockno);
	stand_in->misses_in_a_row = missed ? stand_in->misses_in_a_row + 1 : 0;
	stand_in->hit = !missed;
	bitmap_run_notify(stand_in->run, false);
	stand_in_for_heap(stand_in, scan);
	return has_rows;
}

static void
rescan(TableScanDesc scan, ScanKey key, bool set_params, bool allow_strategy,
	   bool allow_sync, bool allow_pagemode)
{
	StandIn *stand_in = step_aside(scan);

	stand_in->heap->rd_tableam->scan_rescan(scan, key, set_params,
											allow_strategy, allow_sync,
											allow_pagemode);
	stand_in_for_heap(stand_in, scan);
}

static void
end_scan(TableScanDesc scan)
{
	step_aside(scan)->heap->rd_tableam->scan_end(scan);
}

static void
stop_queue(void *argument, bool for_good)
{
	StandIn *stand_in = argument;

	if (stand_in->queued)
		bitmap_queue_pause(stand_in->queue, 0);
	if (!for_good)
		return;
	if (stand_in->queued)
		bitmap_queue_clear(stand_in->queue);
	stand_in->queued = stand_in->hit = false;
	stand_in->misses_in_a_row = 0;
}

/* The node begins a scan of its own only if it finds none. */
void
bitmap_heap_attach(BitmapRun *run, int depth)
{
	ScanState *node = (ScanState *) run->hints.node;
	Relation   heap = node->ss_currentRelation;
	StandIn	  *stand_in;

	if (bitmap_scan_may_skip_pages(node->ps.plan))
		return;

	if (stand_in_routine.scan_end == NULL)
		stand_in_routine = (TableAmRoutine){
			.type = T_TableAmRoutine,
			.scan_bitmap_next_block = next_block,
			.scan_bitmap_next_tuple = heap->rd_tableam->scan_bitmap_next_tuple,
			.scan_rescan = rescan,
			.scan_end = end_scan,
		};

	stand_in = palloc0_object(StandIn);
	stand_in->relation.rd_tableam = &stand_in_routine;
	stand_in->heap = heap;
	stand_in->run = run;
	stand_in->forced = prefetch_scan_force_lookahead;
	run->on_stop = stop_queue;
	run->argument = stand_in;

	Assert(node->ss_currentScanDesc == NULL);
	node->ss_currentScanDesc =
		table_beginscan_bm(heap, node->ps.state->es_snapshot, 0, NULL, true);
	stand_in_for_heap(stand_in, node->ss_currentScanDesc);
}

#endif
