/*
 * checkpoint.c
 *	  A place where the running statement gives its forecasts control.
 *
 * It only observes.  If the statement has read from the device since it last came
 * by, the sources of a node's coming rows are woken; those that are awake keep pace.
 *
 * The sources are found by going down from the node, through whatever passes rows
 * on, to what is running now.  A nested loop has two: the rest of its inner side's
 * rows come first, and then those for further outer rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "core/node_state.h"
#include "query/appends.h"
#include "query/index_plan.h"
#include "rows/checkpoint.h"
#include "rows/early_rows.h"
#include "rows/row_queue.h"
#include "scan/bitmap_scan.h"
#include "scan/index_scan.h"
#include "settings.h"

typedef struct Visit
{
	Checkpoint *checkpoint;
	bool		wakes;
	bool		is_last_chance;
	bool		has_found_source;
} Visit;

void
checkpoint_release_pins(NodeHints *hints)
{
	Forecaster *forecaster = query_state_of(hints->node->state)->forecaster;

	if (forecaster)
		forecaster_release_pins(forecaster);
}

void
checkpoint_end(NodeHints *hints)
{
	Forecaster *forecaster = query_state_of(hints->node->state)->forecaster;
	Counters   *counters = &hints->counters;

	if (forecaster == NULL)
		return;
	forecaster_end(forecaster);
	counters->scans = counters->lookahead_scans =
		counters->heap.requested + counters->index.requested > 0;
}

void
checkpoint_before_explain(NodeHints *hints, bool verbose)
{
	checkpoint_end(hints);
}

static const HintMethods hint_methods[] = {
	{false, checkpoint_release_pins, checkpoint_end, checkpoint_before_explain},
	{true, checkpoint_release_pins, checkpoint_end, checkpoint_before_explain},
};

NodeHints *
checkpoint_hints_create(PlanState *host, bool has_label)
{
	NodeHints *hints = palloc0_object(NodeHints);

	hints_register(hints, host, &hint_methods[has_label]);
	return hints;
}

void
checkpoint_init(Checkpoint *checkpoint, PlanState *node, NodeHints *hints)
{
	int64 reads = observed_reads();

	*checkpoint = (Checkpoint){node, hints, prefetch_scan_force_lookahead,
							   reads, reads};
}

static void
pass_in_scan(void *checkpoint, bool is_last_chance)
{
	if (checkpoint_is_due(checkpoint))
		checkpoint_visit_sources(checkpoint, checkpoint_note_misses(checkpoint),
								 is_last_chance);
}

/* For our index scans and bitmap scans, which may wait for many rows that they reject. */
void
checkpoint_attach_to_scan(PlanState *node, NodeHints *hints)
{
	NodeState  *state = query_node_of(node);
	Checkpoint *checkpoint;

	if (state->has_inner_checkpoint)
		return;
	state->has_inner_checkpoint = true;
	checkpoint = palloc_object(Checkpoint);
	checkpoint_init(checkpoint, node, hints);
	if (IsA(node, BitmapHeapScanState))
		bitmap_scan_set_listener(node,
								 (ScanListener){pass_in_scan, checkpoint});
	else
		index_scan_set_listener(node, (ScanListener){pass_in_scan, checkpoint});
}

static TupleTableSlot *
count_row(Interceptor *self)
{
	TupleTableSlot *row = interceptor_call_inner(self);

	query_node_known(self->node)->rows_returned++;
	return row;
}

static void
count_rows(PlanState *node)
{
	NodeState	*state = query_node_of(node);
	Interceptor *counter;

	if (state->counts_rows)
		return;
	counter = palloc_object(Interceptor);
	*counter = (Interceptor){LAYER_COUNT, count_row};
	intercept(node, counter);
	state->counts_rows = true;
}

static bool
unnests_arrays(const PlanState *node)
{
	const PlanState *input = outerPlanState(node);

	return IsA(node, ProjectSetState) && IsA(input, ResultState) &&
		   outerPlanState(input) == NULL;
}

static bool
reads_tuplestore(const PlanState *node)
{
	return IsA(node, FunctionScanState) || IsA(node, CteScanState) ||
		   IsA(node, NamedTuplestoreScanState) || IsA(node, WorkTableScanState);
}

/* The child from which a node's rows come as they are asked for, if it has just one. */
static PlanState *
feeding_child(PlanState *node)
{
	if (IsA(node, SubqueryScanState))
		return ((SubqueryScanState *) node)->subplan;
	if (IsA(node, CteScanState))
		return ((CteScanState *) node)->cteplanstate;
	return plan_passes_rows_on(node->plan) ? outerPlanState(node) : NULL;
}

/*
 * Gives a queue, a counter or a checkpoint to the sources that need one.  It stops at
 * nodes that have done so for their own checkpoints, which keeps the start linear.
 */
void
checkpoint_prepare_sources(PlanState *node, NodeHints *hints)
{
	while (node)
	{
		CHECK_FOR_INTERRUPTS();
		if (has_finished_its_work(node))
			row_queue_attach(node);
		else if (reads_tuplestore(node) || unnests_arrays(node))
		{
			if (query_node_of(node)->counts_rows)
				return;
			count_rows(node);
		}
		else if (IsA(node, NestLoopState) &&
				 IsA(innerPlanState(node), FunctionScanState))
			count_rows(innerPlanState(node));
		else if (node->plan->qual && (is_prefetch_index_scan(node->plan) ||
									  IsA(node, BitmapHeapScanState)))
			checkpoint_attach_to_scan(node, hints);

		check_stack_depth();
		for (int i = 0; i < append_child_count(node); i++)
			checkpoint_prepare_sources(append_child(node, i), hints);
		if (plan_has_mark(node->plan, MARK_JOIN))
			return;
		node = feeding_child(node);
	}
}

/* Returns whether to wake the sources. */
bool
checkpoint_note_misses(Checkpoint *checkpoint)
{
	EState	   *estate = checkpoint->node->state;
	Forecaster *forecaster = query_state_of(estate)->forecaster;
	int64		reads = observed_reads();
	int64 misses = reads - (forecaster ? forecaster->account.own_reads : 0);
	bool  has_missed = misses != checkpoint->misses_seen ||
					  prefetch_scan_force_lookahead;
	int64 misses_before = checkpoint->misses_seen;

	checkpoint->reads_seen = reads;
	checkpoint->misses_seen = misses;
	return has_missed && (forecaster || !read_policy_can_wait()) &&
		   IsMVCCSnapshot(estate->es_snapshot) &&
		   forecaster_note_misses(forecaster_of(estate, misses_before));
}

void
checkpoint_visit_source(Checkpoint *checkpoint, Source *source, bool wakes,
						bool is_last_chance)
{
	Forecast *forecast = &source->forecast;

	if (wakes && forecast->ops->position(forecast) != NO_POSITION)
		source_wake(source, &checkpoint->hints->counters, false);
	if (!forecast->is_awake)
		return;

	hints_note_activity(checkpoint->hints);
	forecast_keep_pace(forecast, is_last_chance);
	checkpoint->is_active |= forecast->is_awake;
	checkpoint->reads_seen = observed_reads();
}

static Source *
create_source(PlanState *node)
{
	if (is_prefetch_index_scan(node->plan))
		return index_source_create(node);
	if (reads_tuplestore(node))
		return store_source_create(node);
	if (unnests_arrays(node))
		return unnest_source_create(node);

	switch (nodeTag(node))
	{
		case T_SeqScanState:
			return seq_source_create(node);
		case T_BitmapHeapScanState:
			return bitmap_source_create(node);
		case T_TidScanState:
			return tid_source_create(node);
		case T_ValuesScanState:
			return values_source_create(node);
		case T_AggState:
			return ((Agg *) node->plan)->aggstrategy == AGG_HASHED ?
					   group_source_create(node) :
					   NULL;
		default:
			return NULL;
	}
}

/* Returns whether the node is one. */
static bool
visit_if_source(PlanState *node, Visit *visit)
{
	NodeState *state = query_node_of(node);
	Source	  *source;

	if (!state->is_source_known && visit->wakes)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);

		state->source = create_source(node);
		state->is_source_known = true;
		MemoryContextSwitchTo(caller);
	}

	source = state->queue && state->is_source_known &&
					 row_queue_may_hold(state->queue) ?
				 row_queue_source(state->queue) :
				 state->source;
	if (source)
		checkpoint_visit_source(visit->checkpoint, source, visit->wakes,
								visit->is_last_chance);
	visit->has_found_source |= source != NULL;
	return source != NULL;
}

/* TimescaleDB's nodes do not tell, but only the scan that is running has a row. */
static int
running_chunk(PlanState *node)
{
	NodeState *state = query_node_of(node);
	int		   count = append_child_count(node);

	for (int i = 0; i < count; i++)
	{
		int		   position = (state->running_chunk + i) % count;
		PlanState *child = append_child(node, position);

		if ((is_prefetch_index_scan(child->plan) || IsA(child, SeqScanState) ||
			 IsA(child, BitmapHeapScanState)) &&
			!TupIsNull(((ScanState *) child)->ss_ScanTupleSlot))
			return state->running_chunk = position;
	}
	return -1;
}

static void
visit_sources_of(PlanState *node, Visit *visit)
{
	int child;

	/* What a node has now will be gone once it is rescanned. */
	if (node == NULL || node->chgParam != NULL)
		return;

	check_stack_depth();

	/* A write has its own checkpoint, and may since have overwritten its input's slot. */
	if (IsA(node, ModifyTableState))
		visit->has_found_source = true;
	else if (IsA(node, CteScanState) && cte_is_running((CteScanState *) node) &&
			 query_node_parent(feeding_child(node)) == node &&
			 query_node_of(feeding_child(node))->references == 1)
		visit_sources_of(feeding_child(node), visit);
	else if (visit_if_source(node, visit) || IsA(node, CteScanState))
		return;
	else if (append_child_count(node) > 0)
	{
		child = is_known_parent(node->plan) ? running_chunk(node) :
											  append_current_child(node);
		if (child >= 0)
			visit_sources_of(append_child(node, child), visit);
	}
	else
	{
		if (IsA(node, MergeJoinState) ||
			(IsA(node, NestLoopState) &&
			 nested_loop_outer_row((NestLoopState *) node)))
			visit_sources_of(innerPlanState(node), visit);
		visit_sources_of(feeding_child(node), visit);
	}
}

void
checkpoint_visit_sources(Checkpoint *checkpoint, bool wakes,
						 bool is_last_chance)
{
	PlanState *node = checkpoint->node;
	Visit	   visit = {checkpoint, wakes, is_last_chance};

	if ((!wakes && !checkpoint->is_active) ||
		!ScanDirectionIsForward(node->state->es_direction))
		return;

	checkpoint->is_active = prefetch_scan_force_lookahead;
	visit_sources_of(node, &visit);

	/* These use the rows of their input before they have any of their own. */
	if ((IsA(node, AggState) || IsA(node, HashState)) &&
		!plan_passes_rows_on(node->plan))
		visit_sources_of(outerPlanState(node), &visit);

	if (wakes && !visit.has_found_source)
		checkpoint->hints->limitation = "the coming rows cannot be seen";
}
