/*
 * toast_keys.c
 *	  The out-of-line values of held rows, as keys for their TOAST index.
 *
 * Rows are held where their values are about to be opened: in a filter, before a
 * projection or an aggregate, or on their way out of the plan.  A row that a
 * filter, a top-N sort or a LIMIT drops before that point is never seen here.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "tcop/pquery.h"

#include "query/marks.h"
#include "rows/filter_gate.h"
#include "rows/key_source.h"
#include "toast/opened_columns.h"
#include "rows/toast_keys.h"
#include "toast/toast_usage.h"
#include "tuning.h"

typedef struct ToastKeys
{
	KeySource	  base;
	PlanState	 *node;
	bool		  is_result;	/* the rows leave the plan */
	List		 *by_condition; /* OpenedColumns, for each of the filter's */
	OpenedColumns afterwards;	/* by rows that pass it */

	ToastUsage usage;
	int64	   pages_stored; /* hinted for rows that wait in a tuplestore */
} ToastKeys;

/* The values that a row is going to open first. */
typedef struct RowValues
{
	List *values;
	int	  conditions_before; /* those that open none */
	bool  is_expected;
} RowValues;

static List *
add_value(List *values, TupleTableSlot *slot, int column)
{
	OutOfLineValue value;
	bool		   is_null;
	Datum		   datum;

	if (TupleDescAttr(slot->tts_tupleDescriptor, column - 1)->attlen != -1)
		return values;
	datum = slot_getattr(slot, column, &is_null);
	if (is_null || !out_of_line_value(datum, &value))
		return values;
	return lappend(values, memcpy(palloc_object(OutOfLineValue), &value,
								  sizeof(value)));
}

static List *
values_of(List *columns, const RowSlots *row)
{
	List *values = NIL;

	foreach_node(Var, column, columns)
	{
		TupleTableSlot *slot = column->varno == INNER_VAR ? row->inner :
															row->first;
		bool			is_whole_row = column->varattno == InvalidAttrNumber;
		int				last = is_whole_row ? slot->tts_tupleDescriptor->natts :
											  column->varattno;

		for (int i = is_whole_row ? 1 : last; i <= last; i++)
			values = add_value(values, slot, i);
	}
	return values;
}

static bool
find_values(const OpenedColumns *columns, const RowSlots *row, RowValues *found)
{
	found->values = values_of(columns->always, row);
	found->is_expected = found->values != NIL;
	if (found->values == NIL)
		found->values = values_of(columns->sometimes, row);
	return found->values != NIL;
}

/* Which columns are out of line differs from row to row. */
static RowValues
first_values_of(const ToastKeys *keys, const RowSlots *row)
{
	RowValues found = {NIL};

	foreach_ptr(OpenedColumns, columns, keys->by_condition)
	{
		if (find_values(columns, row, &found))
			break;
		found.conditions_before++;
	}
	if (found.values == NIL)
		find_values(&keys->afterwards, row, &found);
	found.is_expected &= found.conditions_before <=
						 list_length(keys->base.early_conditions);
	return found;
}

static int
conditions_before_keys(KeySource *source, const RowSlots *row)
{
	return first_values_of((ToastKeys *) source, row).conditions_before;
}

static const char *
prepare(KeySource *source)
{
	ToastKeys *keys = (ToastKeys *) source;

	if (source->point != HOLD_IN_FILTER)
		return NULL;
	foreach_ptr(Node, condition, keys->node->plan->qual)
	{
		if (risk_of_compiling(condition) == RISK_OF_EFFECTS)
			break;
		source->early_conditions = lappend(source->early_conditions, condition);
	}
	return NULL;
}

/* Is every value of the result going to be fetched in full? */
static bool
result_is_opened(ToastKeys *keys)
{
	const QueryDesc *query = query_state_of(keys->node->state)->descriptor;

	switch (query->dest->mydest)
	{
		case DestRemote:
		case DestRemoteExecute:
		case DestCopyOut:
		case DestIntoRel:
		case DestTransientRel:
		case DestExplainSerialize:
			return true;
		case DestTuplestore:
			/*
			 * FETCH and EXECUTE send their rows only once they have them all, by
			 * when the first pages must still be there.
			 */
			return ActivePortal && ActivePortal->queryDesc == query &&
				   keys->pages_stored < NBuffers / 2;
		default:
			return false;
	}
}

static int
max_chunks_for(ToastKeys *keys, const RowValues *row)
{
	bool is_expected = row->is_expected && !keys->is_result;

	keys->base.max_rows = 0;
	if (keys->is_result && result_is_opened(keys))
		return MAX_KEYS_AHEAD;

	/* The hints have to come true before they may reach far. */
	keys->base.max_rows =
		(int) Min(keys->usage.total_opened +
					  (is_expected ? SPECULATIVE_PAGES_AT_START : 1),
				  MAX_KEYS_AHEAD);
	return toast_usage_max_chunks(&keys->usage, is_expected);
}

static int64
probe_row(KeySource *source, const KeyRow *row)
{
	ToastKeys *keys = (ToastKeys *) source;
	RowValues  found = first_values_of(keys, row->slots);
	int		   max_chunks = found.values ? max_chunks_for(keys, &found) : 0;
	int64	   pages = 0;

	if (max_chunks == 0)
		return 0;
	foreach_ptr(OutOfLineValue, value, found.values)
	{
		if (pages < row->max_pages)
			pages += chunk_probe_run(row->probes, value,
									 (int) Min(max_chunks, row->max_pages));
	}
	keys->pages_stored += pages;
	return pages;
}

static void
next_row(KeySource *source, const RowSlots *row)
{
	ToastKeys *keys = (ToastKeys *) source;
	int64	   opened_before = keys->usage.total_opened;
	List	  *values = row ? first_values_of(keys, row).values : NIL;

	toast_usage_end_row(&keys->usage);
	if (keys->usage.total_opened > opened_before)
		keys->pages_stored = 0;
	if (row == NULL)
		keys->usage.table = NULL;
	foreach_ptr(OutOfLineValue, value, values)
		toast_usage_note_value(&keys->usage, keys->node, value);
}

static const KeySourceOps toast_key_ops = {false, prepare, probe_row, next_row,
										   conditions_before_keys};

static ToastKeys *
make_keys(PlanState *node, HoldPoint point, OpenedColumns columns)
{
	ToastKeys *keys = palloc0_object(ToastKeys);

	keys->base = (KeySource){&toast_key_ops, point};
	keys->node = node;
	keys->afterwards = columns;
	return keys;
}

static void
attach_to_own_rows(PlanState *node)
{
	OpenedColumns projected =
		columns_opened_by((Node *) node->plan->targetlist);
	List	  *by_condition = NIL;
	bool	   filter_opens = false;
	ToastKeys *keys;

	foreach_ptr(Node, condition, node->plan->qual)
	{
		OpenedColumns *columns = palloc_object(OpenedColumns);

		*columns = columns_opened_by(condition);
		filter_opens |= opens_any_column(*columns);
		by_condition = lappend(by_condition, columns);
	}
	if (!filter_opens && !opens_any_column(projected))
		return;

	keys = make_keys(node, filter_opens ? HOLD_IN_FILTER : HOLD_AFTER_FILTER,
					 projected);
	keys->by_condition = filter_opens ? by_condition : NIL;

	/* Going through a table in order goes through its TOAST table in order. */
	keys->base.is_seldom_needed = IsA(node, SeqScanState);
	hold_rows(node, node, &keys->base);
}

/* Those of its outer child's rows. */
static OpenedColumns
input_opened_by(const Plan *plan)
{
	OpenedColumns columns = {NIL};

	if (IsA(plan, Agg))
		return columns_opened_by_aggregates(plan->targetlist);
	if ((IsA(plan, Result) || IsA(plan, ProjectSet)) && outerPlan(plan))
		return columns_opened_by((Node *) plan->targetlist);

	/* As in "FROM docs, jsonb_each(doc)". */
	if (IsA(plan, NestLoop) && IsA(innerPlan(plan), FunctionScan))
	{
		foreach_node(NestLoopParam, param,
					 ((const NestLoop *) plan)->nestParams)
			columns.sometimes = lappend(columns.sometimes, param->paramval);
	}
	return columns;
}

/* For any node of a starting statement. */
void
toast_keys_attach(PlanState *node)
{
	const Plan	 *top = node->state->es_plannedstmt->planTree;
	OpenedColumns columns;

	if (likely(!plan_has_mark(top, MARK_TOAST)))
		return;
	if (filter_gate_fits(node))
		attach_to_own_rows(node);

	columns = input_opened_by(node->plan);
	if (opens_any_column(columns))
		hold_rows(outerPlanState(node), node,
				  &make_keys(node, HOLD_OUTPUT, columns)->base);

	/* A worker sends pointers to its leader. */
	if (node->plan != top || IsA(top, ModifyTable) || IsParallelWorker())
		return;
	columns = (OpenedColumns){columns_returned_by(top->targetlist)};
	if (opens_any_column(columns))
	{
		ToastKeys *keys = make_keys(node, HOLD_OUTPUT, columns);

		keys->is_result = true;
		hold_rows(node, node, &keys->base);
	}
}
