/*
 * intercept.c
 *	  Lets look-ahead stand between a stock node and the parent that calls it.
 *
 * Only the node's ExecProcNode function is replaced.  The tree stays stock's,
 * so whatever walks it, as ExecSetTupleBound() and WHERE CURRENT OF do, finds
 * what it would find without us.  Interceptors are put in place before the node
 * runs, and stay there; only those for the first call then leave.
 *
 * ExecReScan() cannot be replaced, but it runs the shutdown callbacks of the
 * node's expression context, and that is how we hear of it.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "core/intercept.h"
#include "query/query_state.h"

static TupleTableSlot *
call_interceptors(PlanState *node)
{
	Interceptor *outermost = query_node_known(node)->interceptor;

	return outermost->next_row(outermost);
}

void
intercept(PlanState *node, Interceptor *interceptor)
{
	NodeState	 *state = query_node_of(node);
	Interceptor **link = &state->interceptor;

	interceptor->node = node;
	if (state->interceptor)
		interceptor->stock = state->interceptor->stock;
	else
	{
		interceptor->stock = node->ExecProcNodeReal;
		ExecSetExecProcNode(node, call_interceptors);
	}

	while (*link && (*link)->layer > interceptor->layer)
		link = &(*link)->inner;
	Assert(interceptor->layer != LAYER_QUEUE || *link == NULL ||
		   (*link)->layer != LAYER_QUEUE);
	interceptor->inner = *link;
	*link = interceptor;
}

void
intercept_withdraw(Interceptor *interceptor)
{
	PlanState	 *node = interceptor->node;
	NodeState	 *state = query_node_of(node);
	Interceptor **link = &state->interceptor;

	Assert(interceptor->layer == LAYER_FIRST_CALL);

	/* Another extension has wrapped our function, and will go on calling it. */
	if (node->ExecProcNodeReal != call_interceptors)
	{
		interceptor->next_row = interceptor_call_inner;
		return;
	}

	while (*link != interceptor)
		link = &(*link)->inner;
	*link = interceptor->inner;
	if (state->interceptor == NULL)
		ExecSetExecProcNode(node, interceptor->stock);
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

/* The callbacks also run as the executor ends. */
static void
notice_rescan(Datum argument)
{
	RescanListener *listener = (RescanListener *) DatumGetPointer(argument);
	const EState   *estate = listener->node->state;

	listener->node = NULL;
	if (!query_state_find(estate)->has_ended)
		listener->on_rescan(listener);
}

/* Not for an Agg that is not hashed, which runs the callbacks between its groups. */
void
listen_for_rescan(RescanListener *listener, PlanState *node)
{
	if (listener->node)
		return;
	if (node->ps_ExprContext == NULL)
		ExecAssignExprContext(node->state, node);
	RegisterExprContextCallback(node->ps_ExprContext, notice_rescan,
								PointerGetDatum(listener));
	listener->node = node;
}
