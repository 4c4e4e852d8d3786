/*
 * bitmap_scan.c
 *	  Attaches look-ahead to stock's Bitmap Heap Scan.
 *
 * The plan and its nodes stay stock's.  When the node is first asked for a row,
 * we prepare its index scans (bitmap_index.c) and its heap scan
 * (bitmap_heap.h), and then get out of the way of its rows.  A partition that
 * is never scanned thus costs next to nothing.
 */
#include "postgres.h"

#include "storage/fd.h"

#include "am/table_am.h"
#include "core/bitmap_heap.h"
#include "core/bitmap_index.h"
#include "core/intercept.h"
#include "reader/read_policy.h"
#include "scan/bitmap_scan.h"

typedef struct BitmapHints
{
	BitmapRun	run;
	Interceptor first_call;
} BitmapHints;

static TupleTableSlot *
first_row(Interceptor *self)
{
	BitmapHints *state =
		(BitmapHints *) ((char *) self - offsetof(BitmapHints, first_call));
	BitmapHeapScanState *node = (BitmapHeapScanState *) self->node;
	int					 depth = read_depth(node->ss.ss_currentRelation);

	intercept_withdraw(self);
	if (depth > 0)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

		bitmap_index_attach(&state->run);
		if (state->run.hints.limitation == NULL)
			bitmap_heap_attach(&state->run, depth);
		MemoryContextSwitchTo(caller);
	}
	return interceptor_call_inner(self);
}

static void
pause_scan(NodeHints *hints)
{
	bitmap_run_pause(&((BitmapHints *) hints)->run);
}

static void
end_scan(NodeHints *hints)
{
	bitmap_run_stop(&((BitmapHints *) hints)->run);
}

static const HintMethods methods = {
	.release_pins = pause_scan,
	.end = end_scan,
};

void
bitmap_scan_attach(PlanState *node)
{
	BitmapHints *state;

	if (!IsA(node, BitmapHeapScanState) ||
		objection_to_heap(((ScanState *) node)->ss_currentRelation))
		return;

	state = palloc0_object(BitmapHints);
	query_node_of(node)->bitmap_run = &state->run;
	hints_register(&state->run.hints, node, &methods);
	if (io_direct_flags & IO_DIRECT_DATA)
		state->run.hints.limitation =
			"direct I/O leaves a bitmap's heap pages to the server";
	state->first_call = (Interceptor){LAYER_FIRST_CALL, first_row};
	intercept(node, &state->first_call);
}

/* The node's table may be one that we leave alone. */
void
bitmap_scan_set_listener(PlanState *node, ScanListener listener)
{
	BitmapRun *run = query_node_of(node)->bitmap_run;

	if (run)
		run->listener = listener;
}

bool
bitmap_scan_is_taking_page(PlanState *node)
{
	return query_node_of(node)->bitmap_run->is_taking_page;
}

/*
 * For a parallel scan: the first page from this block on that this process has
 * taken from the bitmap.  Pages are remembered from the first call on.
 */
bool
bitmap_scan_taken_page(PlanState *node, BlockNumber first, BitmapPage *page)
{
	BitmapRun *run = query_node_of(node)->bitmap_run;
	uint64	   position = run->taken;

	if (run->taken_pages == NULL)
		run->taken_pages =
			MemoryContextAlloc(node->state->es_query_cxt,
							   sizeof(BitmapPage) * MAX_KEYS_AHEAD);

	while (position > 0 && run->taken - position < MAX_KEYS_AHEAD &&
		   run->taken_pages[(position - 1) % MAX_KEYS_AHEAD].blockno >= first)
		position--;
	if (position < run->taken)
		*page = run->taken_pages[position % MAX_KEYS_AHEAD];
	return position < run->taken;
}
