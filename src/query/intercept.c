/*
 * intercept.c
 *	  Lets look-ahead stand between a stock node and the parent that calls it.
 *
 * Only the node's ExecProcNode function is replaced.  The tree stays stock's,
 * so whatever walks it, as ExecSetTupleBound() and WHERE CURRENT OF do, finds
 * what it would find without us.
 *
 * ExecReScan() cannot be replaced, but it runs the shutdown callbacks of the
 * node's expression context, and that is how we hear of it.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "query/intercept.h"
#include "query/query_state.h"

static void
notice_rescan(Datum argument)
{
	NodeState *state = (NodeState *) DatumGetPointer(argument);

	state->awaits_rescan = false;

	/* An Agg also runs them between groups, and the executor as it ends. */
	if (state->is_executing || query_state_find(state->node->state)->has_ended)
		return;
	for (Interceptor *each = state->interceptor; each; each = each->inner)
	{
		if (each->rescan)
			each->rescan(each);
	}
}

/* A callback is called only once. */
static pg_noinline void
await_rescan(NodeState *state)
{
	PlanState		  *node = state->node;
	const Interceptor *listener = state->interceptor;

	while (listener && listener->rescan == NULL)
		listener = listener->inner;
	if (listener == NULL)
		return;
	if (node->ps_ExprContext == NULL)
		ExecAssignExprContext(node->state, node);
	RegisterExprContextCallback(node->ps_ExprContext, notice_rescan,
								PointerGetDatum(state));
	state->awaits_rescan = true;
}

static TupleTableSlot *
call_interceptors(PlanState *node)
{
	NodeState	   *state = query_node_known(node);
	TupleTableSlot *row;

	state->is_executing = true;
	row = state->interceptor->next_row(state->interceptor);
	state->is_executing = false;
	if (unlikely(!state->awaits_rescan))
		await_rescan(state);
	return row;
}

static bool
is_outside(const Interceptor *a, const Interceptor *b)
{
	return a->layer != b->layer ? a->layer > b->layer : a->order > b->order;
}

/* One that has been withdrawn returns to the place that it had. */
void
intercept(PlanState *node, Interceptor *interceptor)
{
	static uint64 last_order;
	NodeState	 *state = query_node_of(node);
	Interceptor **link = &state->interceptor;

	interceptor->node = node;
	if (interceptor->order == 0)
		interceptor->order = ++last_order;
	if (state->interceptor)
		interceptor->stock = state->interceptor->stock;
	else
	{
		interceptor->stock = node->ExecProcNodeReal;
		ExecSetExecProcNode(node, call_interceptors);
	}

	while (*link && is_outside(*link, interceptor))
		link = &(*link)->inner;
	interceptor->inner = *link;
	*link = interceptor;
}

/* Returns whether it may be put back. */
bool
intercept_withdraw(Interceptor *interceptor)
{
	PlanState	 *node = interceptor->node;
	NodeState	 *state = query_node_of(node);
	Interceptor **link = &state->interceptor;

	/* Another extension has wrapped our function, and will go on calling it. */
	if (node->ExecProcNodeReal != call_interceptors)
	{
		interceptor->next_row = interceptor_call_inner;
		return false;
	}

	while (*link != interceptor)
		link = &(*link)->inner;
	*link = interceptor->inner;
	if (state->interceptor == NULL)
		ExecSetExecProcNode(node, interceptor->stock);
	return true;
}

/* A Parallel Hash Join changes its function as it is given shared memory. */
void
intercept_again(PlanState *node, PlanState *parent)
{
	NodeState *state;

	if (!IsA(node, HashJoinState) || !node->plan->parallel_aware ||
		node->ExecProcNodeReal == call_interceptors)
		return;
	state = query_node_of(node);
	for (Interceptor *each = state->interceptor; each; each = each->inner)
		each->stock = node->ExecProcNodeReal;
	if (state->interceptor)
		ExecSetExecProcNode(node, call_interceptors);
}
