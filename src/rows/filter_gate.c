/*
 * filter_gate.c
 *	  Stops a scan or a join between finding a row and returning it.
 *
 * Such a node loops until a row passes its filter, and then projects it.  For
 * the length of one call, we put a test of ours in place of the filter, and a
 * projection that does nothing in place of the real one.  That gives us the row
 * as the node found it, and a way out of a loop in which every row is rejected.
 * The node's own filter and projection are applied afterwards, to the same rows
 * in the same order.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/instrument.h"

#include "query/index_plan.h"
#include "rows/filter_gate.h"

struct FilterGate
{
	ExprState	   test; /* stands in for the filter */
	ProjectionInfo no_projection;
	Interceptor	  *interceptor;
	PlanState	  *node;
	bool		   is_join;
	bool		   covers_join_filter;

	/* While the node runs. */
	const GateOrders *orders;
	ExprState		 *filter;
	bool			  passed;

	RowSlots found; /* a join counts on finding these in its context again */
};

static bool
is_join(const PlanState *node)
{
	return IsA(node, NestLoopState) || IsA(node, HashJoinState) ||
		   IsA(node, MergeJoinState);
}

/* WHERE CURRENT OF finds the row of a stock index-only scan where we cannot put it. */
bool
filter_gate_fits(const PlanState *node)
{
	switch (nodeTag(node))
	{
		case T_SeqScanState:
		case T_BitmapHeapScanState:
		case T_FunctionScanState:
		case T_ValuesScanState:
		case T_CteScanState:
		case T_SubqueryScanState:
			return true;
		default:
			return is_join(node) || is_prefetch_index_scan(node->plan);
	}
}

static inline bool
should_stop(const GateOrders *orders)
{
	return orders->should_stop && orders->should_stop(orders->argument);
}

/* A scan goes on by itself after a false result, and counts the row as removed. */
static Datum
run_test(ExprState *test, ExprContext *context, bool *is_null)
{
	FilterGate		 *gate = (FilterGate *) test;
	const GateOrders *orders = gate->orders;

	gate->passed = orders->test ? orders->test(orders->argument, context) :
								  ExecQual(gate->filter, context);
	*is_null = false;
	return BoolGetDatum(gate->passed || should_stop(orders));
}

static Datum
do_nothing(ExprState *state, ExprContext *context, bool *is_null)
{
	return (Datum) 0;
}

/* Only an inner join may have its join filter covered. */
FilterGate *
filter_gate_create(Interceptor *interceptor, bool covers_join_filter)
{
	PlanState	 *node = interceptor->node;
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	FilterGate	 *gate = palloc0_object(FilterGate);

	gate->interceptor = interceptor;
	gate->node = node;
	gate->is_join = is_join(node);
	gate->covers_join_filter = covers_join_filter;
	gate->test = (ExprState){.type = T_ExprState,
							 .flags = EEO_FLAG_IS_QUAL,
							 .evalfunc = run_test};
	gate->no_projection.pi_exprContext = node->ps_ExprContext;
	gate->no_projection.pi_state =
		(ExprState){.type = T_ExprState,
					.resultslot = MakeSingleTupleTableSlot(ExecTypeFromTL(NIL),
														   &TTSOpsVirtual),
					.evalfunc = do_nothing};
	MemoryContextSwitchTo(caller);
	return gate;
}

/* A sequential scan is specialised for whether it has each, so NULL stays NULL. */
static GateResult
next_scan_row(FilterGate *gate, RowSlots *row)
{
	PlanState	   *node = gate->node;
	ProjectionInfo *projection = node->ps_ProjInfo;
	TupleTableSlot *result;

	gate->filter = node->qual;
	gate->passed = true;
	node->qual = gate->filter ? &gate->test : NULL;
	node->ps_ProjInfo = projection ? &gate->no_projection : NULL;
	result = interceptor_call_inner(gate->interceptor);
	node->qual = gate->filter;
	node->ps_ProjInfo = projection;

	if (TupIsNull(result))
		return GATE_NO_ROW;
	*row = (RowSlots){projection ? node->ps_ExprContext->ecxt_scantuple :
								   result};
	if (gate->passed)
		return GATE_PASSED;
	InstrCountFiltered1(node, 1);
	return GATE_STOPPED;
}

static bool
find_join_row(FilterGate *gate)
{
	JoinState	   *join = (JoinState *) gate->node;
	ExprContext	   *context = join->ps.ps_ExprContext;
	ExprState	   *join_filter = join->joinqual;
	ExprState	   *filter = join->ps.qual;
	ProjectionInfo *projection = join->ps.ps_ProjInfo;
	TupleTableSlot *result;

	join->joinqual = gate->covers_join_filter ? NULL : join_filter;
	join->ps.qual = NULL;
	join->ps.ps_ProjInfo = &gate->no_projection;
	if (gate->found.first)
		row_slots_show(&gate->found, context);
	result = interceptor_call_inner(gate->interceptor);
	gate->found = (RowSlots){context->ecxt_outertuple,
							 context->ecxt_innertuple};
	join->joinqual = join_filter;
	join->ps.qual = filter;
	join->ps.ps_ProjInfo = projection;
	return !TupIsNull(result);
}

static GateResult
next_join_row(FilterGate *gate, RowSlots *row)
{
	const GateOrders *orders = gate->orders;

	while (find_join_row(gate))
	{
		*row = gate->found;
		if (orders->test == NULL ?
				filter_gate_test(gate, row) :
				orders->test(orders->argument, gate->node->ps_ExprContext))
			return GATE_PASSED;
		if (orders->test && gate->covers_join_filter)
			InstrCountFiltered1(gate->node, 1);
		else if (orders->test)
			InstrCountFiltered2(gate->node, 1);
		if (should_stop(orders))
			return GATE_STOPPED;
	}
	return GATE_NO_ROW;
}

/* Call before a join runs without the gate, which makes the saved row stale. */
void
filter_gate_forget_row(FilterGate *gate)
{
	gate->found = (RowSlots){0};
}

/* Runs the node. */
GateResult
filter_gate_next(FilterGate *gate, const GateOrders *orders, RowSlots *row)
{
	gate->orders = orders;
	return gate->is_join ? next_join_row(gate, row) : next_scan_row(gate, row);
}

RowSlots
filter_gate_row_at_hand(const FilterGate *gate)
{
	return gate->is_join ?
			   gate->found :
			   (RowSlots){gate->node->ps_ExprContext->ecxt_scantuple};
}

bool
filter_gate_test(FilterGate *gate, const RowSlots *row)
{
	PlanState	*node = gate->node;
	ExprContext *context = node->ps_ExprContext;

	row_slots_show(row, context);
	if (gate->covers_join_filter &&
		!ExecQual(((JoinState *) node)->joinqual, context))
		InstrCountFiltered1(node, 1);
	else if (ExecQual(node->qual, context))
		return true;
	else if (gate->is_join)
		InstrCountFiltered2(node, 1);
	else
		InstrCountFiltered1(node, 1);
	return false;
}

TupleTableSlot *
filter_gate_project(FilterGate *gate, const RowSlots *row)
{
	PlanState *node = gate->node;

	if (node->ps_ProjInfo == NULL)
		return row->first;
	row_slots_show(row, node->ps_ExprContext);
	return ExecProject(node->ps_ProjInfo);
}
