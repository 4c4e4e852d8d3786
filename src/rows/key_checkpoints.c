/*
 * key_checkpoints.c
 *	  Puts checkpoints where rows lead to joins, subqueries and large values.
 *
 * A filter may reject every row, so that its node never returns.  A checkpoint
 * therefore stands where each row is bound to come by:
 *
 *	a join's keys		as the outer side returns a row
 *	a subquery's		as the subquery is called
 *	large values		as an index scan finds a row, or a bitmap scan a page;
 *						for other nodes, as they return a row
 */
#include "postgres.h"

#include "query/index_plan.h"
#include "rows/checkpoint.h"
#include "rows/key_checkpoints.h"

typedef struct RowCheckpoint
{
	Interceptor interceptor;
	Checkpoint	checkpoint;
} RowCheckpoint;

/* A node that runs subqueries. */
typedef struct Caller
{
	Interceptor interceptor; /* only if one of them has other callers */
	Checkpoint	checkpoint;
	List	   *subqueries;
} Caller;

/* The scans of many partitions may share one subquery. */
typedef struct Subquery
{
	Interceptor interceptor;
	Caller	   *caller; /* that ran last */
} Subquery;

static TupleTableSlot *
pass_after_row(Interceptor *self)
{
	TupleTableSlot *row = interceptor_call_inner(self);

	checkpoint_pass(&((RowCheckpoint *) self)->checkpoint);
	return row;
}

static void
watch_rows(PlanState *node, NodeHints *hints)
{
	RowCheckpoint *watch = palloc_object(RowCheckpoint);

	watch->interceptor = (Interceptor){LAYER_OBSERVE, pass_after_row};
	checkpoint_init(&watch->checkpoint, node, hints);
	checkpoint_prepare_sources(node, hints);
	intercept(node, &watch->interceptor);
}

static TupleTableSlot *
pass_before_subquery(Interceptor *self)
{
	checkpoint_pass(&((Subquery *) self)->caller->checkpoint);
	return interceptor_call_inner(self);
}

static TupleTableSlot *
announce_caller(Interceptor *self)
{
	foreach_ptr(Subquery, subquery, ((Caller *) self)->subqueries)
		subquery->caller = (Caller *) self;
	return interceptor_call_inner(self);
}

static void
watch_caller(Caller *caller)
{
	if (caller->interceptor.next_row)
		return;
	caller->interceptor = (Interceptor){LAYER_OBSERVE, announce_caller};
	intercept(caller->checkpoint.node, &caller->interceptor);
}

static void
watch_subquery(Caller *caller, PlanState *top)
{
	NodeState *state = query_node_of(top);

	if (state->subquery == NULL)
	{
		state->subquery = palloc_object(Subquery);
		*state->subquery = (Subquery){{LAYER_OBSERVE, pass_before_subquery},
									  caller};
		intercept(top, &state->subquery->interceptor);
	}
	else if (state->subquery->caller != caller)
	{
		watch_caller(state->subquery->caller);
		watch_caller(caller);
	}
	caller->subqueries = lappend(caller->subqueries, state->subquery);
}

static void
watch_subqueries(PlanState *node, NodeHints *hints)
{
	Caller *caller = palloc0_object(Caller);

	checkpoint_init(&caller->checkpoint, node, hints);
	checkpoint_prepare_sources(node, hints);
	if (IsA(node, AggState) || IsA(node, HashState))
		checkpoint_prepare_sources(outerPlanState(node), hints);

	foreach_node(SubPlanState, subplan, node->subPlan)
	{
		if (subplan->subplan->parParam != NIL)
			watch_subquery(caller, subplan->planstate);
	}
}

/* A scan that was left stock has one row, whose values a join's probe finds. */
static void
watch_values(PlanState *node)
{
	bool of_own_rows = !IsA(node, IndexScanState) && !IsA(node, HashState) &&
					   !IsA(node, BitmapIndexScanState) &&
					   !IsA(node, BitmapAndState) &&
					   !IsA(node, BitmapOrState) && node_opens_values(node);
	bool	   of_input = input_opens_values(node);
	NodeHints *hints;

	if (!of_own_rows && !of_input)
		return;

	hints = query_node_of(node)->value_hints = checkpoint_hints_create(node,
																	   false);
	if (of_input || IsA(node, NestLoopState))
		watch_rows(outerPlanState(node), hints);
	if (!of_own_rows)
		return;

	if (is_prefetch_index_scan(node->plan))
		checkpoint_attach_to_scan(node, hints);
	else
		watch_rows(node, hints);
	if (IsA(node, BitmapHeapScanState))
		checkpoint_attach_to_scan(node, hints);
}

void
key_checkpoints_attach(PlanState *node)
{
	if (plan_has_mark(node->plan, MARK_JOIN | MARK_SUBQUERIES))
	{
		NodeHints *hints = query_node_of(node)->key_hints =
			checkpoint_hints_create(node, true);

		if (plan_has_mark(node->plan, MARK_JOIN))
			watch_rows(outerPlanState(node), hints);
		if (plan_has_mark(node->plan, MARK_SUBQUERIES))
			watch_subqueries(node, hints);
	}
	if (unlikely(
			plan_has_mark(node->state->es_plannedstmt->planTree, MARK_TOAST)))
		watch_values(node);
}
