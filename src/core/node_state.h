/*
 * node_state.h
 *	  Where stock's nodes are in their work.
 */
#ifndef PREFETCH_SCAN_NODE_STATE_H
#define PREFETCH_SCAN_NODE_STATE_H

#include "executor/tuptable.h"
#include "lib/binaryheap.h"
#include "nodes/execnodes.h"
#include "tcop/pquery.h"

/* The row that the inner side is running for, or NULL. */
static inline TupleTableSlot *
nested_loop_outer_row(const NestLoopState *join)
{
	TupleTableSlot *row = join->js.ps.ps_ExprContext->ecxt_outertuple;

	return join->nl_NeedNewOuter || TupIsNull(row) ? NULL : row;
}

/* The child that returned the latest row, or -1. */
static inline int
append_current_child(const PlanState *node)
{
	const AppendState	   *append = (const AppendState *) node;
	const MergeAppendState *merge = (const MergeAppendState *) node;

	if (IsA(node, AppendState))
		return append->as_begun && append->as_whichplan < append->as_nplans ?
				   Max(append->as_whichplan, -1) :
				   -1;
	return merge->ms_initialized && !binaryheap_empty(merge->ms_heap) ?
			   DatumGetInt32(binaryheap_first(merge->ms_heap)) :
			   -1;
}

/* Negative before the first, and the number of rows after the last. */
static inline int
values_current_row(const ValuesScanState *scan)
{
	return scan->curr_idx;
}

/* Returns how many TIDs the scan has, and the position of the current one. */
static inline int
tid_scan_list(const TidScanState *scan, const ItemPointerData **tids,
			  int *current)
{
	*tids = scan->tss_TidList;
	*current = scan->tss_TidPtr;
	return scan->tss_TidList && !scan->tss_isCurrentOf ? scan->tss_NumTids : 0;
}

/* Could it be asked to go back, or to mark its place? */
static inline bool
sort_may_go_back(const SortState *sort)
{
	return sort->randomAccess;
}

/* A bounded sort raises an error if it is asked for one row too many. */
static inline int64
sorted_rows_bound(const PlanState *node)
{
	const SortState		   *sort = (const SortState *) node;
	const GatherMergeState *gather = (const GatherMergeState *) node;

	if (IsA(node, SortState))
		return sort->bounded_Done ? sort->bound_Done : PG_INT64_MAX;
	return gather->tuples_needed >= 0 ? gather->tuples_needed : PG_INT64_MAX;
}

/* False for the parameter of an InitPlan that has yet to run. */
static inline bool
executor_parameter(const EState *estate, int id, NullableDatum *value)
{
	const ParamExecData *parameter = &estate->es_param_exec_vals[id];

	*value = (NullableDatum){parameter->value, parameter->isnull};
	return parameter->execPlan == NULL;
}

static inline bool
runs_in_active_portal(const QueryDesc *query)
{
	return ActivePortal && ActivePortal->queryDesc == query;
}

/* Does the WITH query run only as this scan asks for its rows? */
static inline bool
cte_is_running(const CteScanState *scan)
{
	return !scan->leader->eof_cte;
}

#endif
