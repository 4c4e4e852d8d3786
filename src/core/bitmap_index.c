/*
 * bitmap_index.c
 *	  Lets a kind of index read its pages ahead under a Bitmap Index Scan.
 *
 * MultiExecProcNode() dispatches on the node's tag, so that node can be neither
 * replaced nor intercepted.  But all that it does with its scan descriptor goes
 * through scan->indexRelation->rd_indam.  So between calls, indexRelation
 * points to a stand-in, whose functions put the real index back and do the work:
 *
 *	index_rescan()	  -> stand-in -> amrescan
 *	index_getbitmap() -> stand-in -> IndexAm.fill_bitmap
 *	index_endscan()	  -> stand-in -> amendscan
 *
 * Only this one descriptor changes.  The relcache entry, which other scans
 * share, does not, so an error leaves nothing to undo.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/relscan.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "am/index_am.h"
#include "core/bitmap_index.h"

typedef struct StandIn
{
	RelationData   relation; /* only what indexam.c looks at is set */
	Relation	   index;
	const IndexAm *am;
	BitmapRun	  *run;
	BitmapSearch   search;
} StandIn;

static StandIn *
step_aside(IndexScanDesc scan)
{
	StandIn *stand_in = (StandIn *) scan->indexRelation;

	Assert(stand_in->search.scan == scan);
	scan->indexRelation = stand_in->index;
	return stand_in;
}

static void
rescan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orderings,
	   int ordering_count)
{
	StandIn *stand_in = step_aside(scan);

	stand_in->index->rd_indam->amrescan(scan, keys, key_count, orderings,
										ordering_count);
	scan->indexRelation = &stand_in->relation;
}

static int64
get_bitmap(IndexScanDesc scan, TIDBitmap *bitmap)
{
	StandIn			   *stand_in = step_aside(scan);
	const ReadCounters *reads = &stand_in->search.counters->index;
	uint64				requested_before = reads->requested;
	int64				entries;

	bitmap_run_note_work(stand_in->run);
	entries = stand_in->am->fill_bitmap(&stand_in->search, bitmap);
	if (reads->requested > requested_before)
		bitmap_run_note_lookahead(stand_in->run);

	/* index_getbitmap() will count them for the stand-in, which keeps no statistics. */
	pgstat_count_index_tuples(stand_in->index, entries);
	scan->indexRelation = &stand_in->relation;
	return entries;
}

/* index_endscan() goes on to release the real index. */
static void
end_scan(IndexScanDesc scan)
{
	step_aside(scan)->index->rd_indam->amendscan(scan);
}

static IndexAmRoutine stand_in_routine = {
	.type = T_IndexAmRoutine,
	.amrescan = rescan,
	.amgetbitmap = get_bitmap,
	.amendscan = end_scan,
};

static void
attach_to_scan(IndexScanDesc scan, BitmapRun *run)
{
	const ScanState *heap_scan = (ScanState *) run->hints.node;
	Relation		 index = scan->indexRelation;
	const IndexAm	*am = index_am_of(index);
	StandIn			*stand_in;

	if (am == NULL || am->fill_bitmap == NULL)
		return;

	stand_in = palloc0_object(StandIn);
	stand_in->relation.rd_id = index->rd_id;
	stand_in->relation.rd_indam = &stand_in_routine;
	stand_in->index = index;
	stand_in->am = am;
	stand_in->run = run;
	stand_in->search = (BitmapSearch){scan, heap_scan->ss_currentRelation,
									  &run->hints.counters};
	scan->indexRelation = &stand_in->relation;
}

static void
attach_below(PlanState *node, BitmapRun *run)
{
	check_stack_depth();
	if (IsA(node, BitmapAndState))
	{
		for (int i = 0; i < ((BitmapAndState *) node)->nplans; i++)
			attach_below(((BitmapAndState *) node)->bitmapplans[i], run);
	}
	else if (IsA(node, BitmapOrState))
	{
		for (int i = 0; i < ((BitmapOrState *) node)->nplans; i++)
			attach_below(((BitmapOrState *) node)->bitmapplans[i], run);
	}
	else
		attach_to_scan(castNode(BitmapIndexScanState, node)->biss_ScanDesc,
					   run);
}

void
bitmap_index_attach(BitmapRun *run)
{
	attach_below(outerPlanState(run->hints.node), run);
}
