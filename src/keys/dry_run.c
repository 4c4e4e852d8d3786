/*
 * dry_run.c
 *	  Begins the probes for one run of part of a plan.
 *
 * It goes down from a node to the scans that the node would start, and tells each
 * how many rows it is asked for.  Their matches flow up again, if anyone wants
 * them.  A node that has to see its input's end, or count its rows, gives that
 * input a run of its own.
 *
 * A node that cannot be foreseen yields one row of which nothing is known, so that
 * the keys which do not depend on it are still found.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "keys/flow.h"
#include "keys/partitions.h"
#include "keys/searches.h"
#include "listed.h"
#include "query/appends.h"
#include "query/index_plan.h"

/* The input of a Limit, a Sort or an Append. */
typedef struct InputRun
{
	DryRun run;
	int64  skip;	 /* so many rows */
	int64  take;	 /* and pass on so many */
	List  *children; /* of an Append, that have yet to start */
	bool   is_starting;
} InputRun;

/* min() or max(), whose result may be a key. */
typedef struct Extreme
{
	int		 number;
	Formula *argument;
	FmgrInfo comes_first;
	Oid		 collation;
} Extreme;

typedef struct AggregateDetails
{
	int	  count;
	List *extremes;
} AggregateDetails;

void
dry_run_guess(DryRun *run, Stage *stage)
{
	PeekedRow *row;

	if (!flow_wants_rows(stage, run) || !peek_may_grow(peek_of(&run->group)))
		return;
	row = peeked_row_create(stage, run);
	peeked_row_doubt(row);
	row->next_clause = list_length(stage->clauses);
	flow_from_node(row);
}

/* Formulas for a node's own expressions, which are kept in its stage. */
static List *
formulas_for(Stage *stage, List *expressions)
{
	if (stage->details == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(stage));

		foreach_ptr(Expr, expression, expressions)
			stage->details = lappend(stage->details,
									 expression ? formula_create(expression) :
												  NULL);
		MemoryContextSwitchTo(caller);
	}
	return stage->details;
}

static void
pass_input_row(DryRun *run, PeekedRow *row)
{
	InputRun *input = (InputRun *) run;

	if (input->skip > 0)
		input->skip--;
	else if (input->take-- > 0 &&
			 flow_wants_rows(run->cause->stage, run->cause->run))
		flow_through_node(
			peeked_row_above(row, run->cause->stage, run->cause->run));
}

/* The cause is an empty row of the node whose input this is. */
static InputRun *
open_input(PeekedRow *cause, PlanState *child, void (*on_done)(ProbeGroup *))
{
	InputRun *input = palloc0_object(InputRun);

	dry_run_open(&input->run, cause, stage_of(child), on_done);
	input->run.on_row = pass_input_row;
	input->run.needs_rows = flow_wants_rows(cause->stage, cause->run);
	input->take = PG_INT64_MAX;
	return input;
}

static void
run_input(DryRun *run, int rows)
{
	dry_run_start(run, run->top, rows);
	probe_group_release(&run->group);
}

/* A LIMIT or an OFFSET; negative if it is unknown. */
static int64
count_from(PeekedRow *row, Formula *formula, int64 if_none)
{
	Value value = formula ? peeked_row_evaluate(row, formula) :
							KNOWN_VALUE((Datum) 0, true);

	if (!value.is_known)
		return -1;
	return value.isnull ? if_none :
						  Min(DatumGetInt64(value.datum), PG_INT32_MAX);
}

static void
start_limit(DryRun *run, Stage *stage, int rows)
{
	const Limit *limit = (Limit *) stage->node->plan;
	List		*formulas =
		formulas_for(stage, list_make2(limit->limitCount, limit->limitOffset));
	PeekedRow *cause = peeked_row_create(stage, run);
	int64	   count = count_from(cause, linitial(formulas), PG_INT32_MAX);
	InputRun  *input;

	if (count == 0)
		return;
	cause->is_guess |= count < 0;
	input = open_input(cause, outerPlanState(stage->node), NULL);
	input->skip = Max(count_from(cause, lsecond(formulas), 0), 0);
	input->take = Max(count, 1);
	run_input(&input->run,
			  (int) Min(input->skip + Min(input->take, rows), EVERY_ROW));
}

/* Its rows come in any order, so the first few are anyone's guess. */
static void
start_sort(DryRun *run, Stage *stage, int rows)
{
	InputRun *input = open_input(peeked_row_create(stage, run),
								 outerPlanState(stage->node), NULL);

	input->run.needs_rows &= rows == EVERY_ROW;
	run_input(&input->run, EVERY_ROW);
	if (rows < EVERY_ROW)
		dry_run_guess(run, stage);
}

static Extreme *
extreme_for(const Aggref *aggregate)
{
	HeapTuple row = SearchSysCache1(AGGFNOID,
									ObjectIdGetDatum(aggregate->aggfnoid));
	Oid		  ordering = row ? ((Form_pg_aggregate) GETSTRUCT(row))->aggsortop :
							   InvalidOid;
	Extreme	 *extreme;

	if (row)
		ReleaseSysCache(row);
	if (!OidIsValid(ordering) || aggregate->aggfnoid >= FirstUnpinnedObjectId ||
		aggregate->aggfilter || aggregate->aggsplit != AGGSPLIT_SIMPLE ||
		!support_function_is_listed(get_opcode(ordering), aggregate->aggtype))
		return NULL;

	extreme = palloc_object(Extreme);
	*extreme = (Extreme){aggregate->aggno,
						 formula_create(
							 linitial_node(TargetEntry, aggregate->args)->expr),
						 .collation = aggregate->inputcollid};
	fmgr_info(get_opcode(ordering), &extreme->comes_first);
	return extreme;
}

static AggregateDetails *
details_of_aggregate(Stage *stage)
{
	if (stage->details == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(stage));
		AggregateDetails *details = palloc0_object(AggregateDetails);
		List			 *aggregates =
			aggregates_in((Node *) list_make2(stage->node->plan->targetlist,
											  stage->node->plan->qual));

		foreach_node(Aggref, aggregate, aggregates)
		{
			Extreme *extreme = extreme_for(aggregate);

			details->count = Max(details->count, aggregate->aggno + 1);
			if (extreme)
				details->extremes = lappend(details->extremes, extreme);
		}
		stage->details = details;
		MemoryContextSwitchTo(caller);
	}
	return stage->details;
}

static void
fold_row(DryRun *run, PeekedRow *input)
{
	PeekedRow *result = run->cause;
	PeekedRow *row = peeked_row_above(input, result->stage, run);

	flow_begin_uses(row, result->stage->input_uses, NULL);
	foreach_ptr(Extreme, extreme, details_of_aggregate(result->stage)->extremes)
	{
		Value *best = &result->aggregates[extreme->number];
		Value  value = peeked_row_evaluate(row, extreme->argument);

		if (!value.is_known || (row->is_guess && !run->is_guess) ||
			value_is_out_of_line(value,
								 get_typlen(formula_type(extreme->argument))))
			*best = UNKNOWN_VALUE;
		else if (best->is_known && !value.isnull &&
				 (best->isnull ||
				  DatumGetBool(FunctionCall2Coll(&extreme->comes_first,
												 extreme->collation,
												 value.datum, best->datum))))
			*best = value;
	}
}

static void
end_aggregate(ProbeGroup *group)
{
	flow_through_node(((DryRun *) group)->cause);
}

static void
start_aggregate(DryRun *run, Stage *stage)
{
	const AggregateDetails *details = details_of_aggregate(stage);
	PeekedRow			   *result = peeked_row_create(stage, run);
	bool					is_wanted = flow_wants_rows(stage, run);
	DryRun				   *input = palloc_object(DryRun);

	result->aggregates = palloc0_array(Value, details->count);
	foreach_ptr(Extreme, extreme, details->extremes)
		result->aggregates[extreme->number] = KNOWN_VALUE((Datum) 0, true);

	dry_run_open(input, result, stage_of(outerPlanState(stage->node)),
				 is_wanted && details->extremes ? end_aggregate : NULL);
	input->on_row = fold_row;
	input->needs_rows = stage->input_uses != NIL ||
						(is_wanted && details->extremes);
	run_input(input, EVERY_ROW);
	if (is_wanted && details->extremes == NIL)
		flow_through_node(result);
}

/* Each child starts once those before it have turned out to have too few rows. */
static void
start_next_children(ProbeGroup *group)
{
	InputRun *last = (InputRun *) group;

	while (!last->is_starting && last->take > 0 && last->children != NIL)
	{
		InputRun *next = open_input(last->run.cause, linitial(last->children),
									start_next_children);

		next->children = list_delete_first(last->children);
		next->take = last->take;
		next->run.needs_rows = next->is_starting = true;
		run_input(&next->run, (int) next->take);
		next->is_starting = false;
		if (!probe_group_is_done(&next->run.group))
			break;
		last = next;
	}
}

static void
start_append(DryRun *run, Stage *stage, int rows)
{
	PeekedRow *cause = peeked_row_create(stage, run);
	List	  *children;

	if (!partitions_for(cause, &children))
		dry_run_guess(run, stage);
	else if (rows == EVERY_ROW)
	{
		foreach_ptr(PlanState, child, children)
			dry_run_start(run, stage_of(child), rows);
	}
	else if (IsA(stage->node, MergeAppendState))
	{
		foreach_ptr(PlanState, child, children)
		{
			InputRun *input = open_input(cause, child, NULL);

			input->run.needs_rows = false;
			run_input(&input->run, 1);
		}
		dry_run_guess(run, stage);
	}
	else
		start_next_children((ProbeGroup *) &(
			InputRun){{.cause = cause}, .take = rows, .children = children});
}

/* As in "FROM posts, unnest(tag_ids)". */
static void
start_function(DryRun *run, Stage *stage, int rows)
{
	const FunctionScan *scan = (FunctionScan *) stage->node->plan;
	const FuncExpr	   *call =
		(FuncExpr *) linitial_node(RangeTblFunction, scan->functions)->funcexpr;
	TupleDesc descriptor =
		((ScanState *) stage->node)->ss_ScanTupleSlot->tts_tupleDescriptor;
	Value *elements = NULL;
	int	   count = -1;

	if (list_length(scan->functions) == 1 && IsA(call, FuncExpr) &&
		call->funcid == F_UNNEST_ANYARRAY &&
		!type_is_rowtype(call->funcresulttype) && flow_wants_rows(stage, run))
		count = value_elements(
			peeked_row_evaluate(peeked_row_create(stage, run),
								linitial(formulas_for(stage, call->args))),
			&elements);
	if (count < 0)
		dry_run_guess(run, stage);

	for (int i = 0; elements && i < Min(count, rows) &&
					peek_may_grow(peek_of(&run->group));
		 i++)
	{
		PeekedRow *row = peeked_row_create(stage, run);

		row->stored = row_unknown(descriptor);
		*row_column(row->stored, 1) = elements[i];
		flow_through_node(row);
	}
}

/* Its rows come from the outer child, which may have to supply any number. */
static inline int
rows_of_input(int rows)
{
	return rows == EVERY_ROW ? rows : 1;
}

static void
start_blocking_node(DryRun *run, Stage *stage)
{
	InputRun *input = open_input(peeked_row_create(stage, run),
								 outerPlanState(stage->node), NULL);

	input->run.needs_rows = false;
	run_input(&input->run, EVERY_ROW);
}

void
dry_run_start(DryRun *run, Stage *stage, int rows)
{
	PlanState *node = stage->node;
	IndexPlan  index;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!peek_may_grow(peek_of(&run->group)))
		return;

	switch (nodeTag(node))
	{
		case T_LimitState:
			start_limit(run, stage, rows);
			break;
		case T_SortState:
			start_sort(run, stage, rows);
			break;
		case T_AppendState:
		case T_MergeAppendState:
			start_append(run, stage, rows);
			break;
		case T_FunctionScanState:
			start_function(run, stage, rows);
			break;
		case T_SubqueryScanState:
			dry_run_start(run, stage_of(((SubqueryScanState *) node)->subplan),
						  rows);
			break;
		case T_AggState:
			if (((Agg *) node->plan)->aggstrategy == AGG_PLAIN)
				start_aggregate(run, stage);
			else if (plan_passes_rows_on(node->plan))
				dry_run_start(run, stage_of(outerPlanState(node)),
							  rows_of_input(rows));
			else
			{
				start_blocking_node(run, stage);
				dry_run_guess(run, stage);
			}
			break;
		case T_HashJoinState:
			if (innerPlan(node->plan)->extParam)
				start_blocking_node(run, stage_of(innerPlanState(node)));
			dry_run_start(run, stage_of(outerPlanState(node)),
						  rows_of_input(rows));
			break;
		case T_ResultState:
			if (outerPlanState(node) == NULL)
				flow_through_node(peeked_row_create(stage, run));
			else
				dry_run_start(run, stage_of(outerPlanState(node)), rows);
			break;
		case T_GroupState:
		case T_IncrementalSortState:
		case T_LockRowsState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_UniqueState:
			dry_run_start(run, stage_of(outerPlanState(node)), rows);
			break;
		case T_MergeJoinState:
		case T_NestLoopState:
		case T_ProjectSetState:
		case T_WindowAggState:
			dry_run_start(run, stage_of(outerPlanState(node)),
						  rows_of_input(rows));
			break;
		default:
			if (is_known_parent(node->plan))
				start_append(run, stage, rows);
			else if (IsA(node, BitmapHeapScanState) ||
					 IsA(node, TidScanState) ||
					 index_plan_describe(node->plan, &index))
				searches_start(run, stage, rows);
			else
				dry_run_guess(run, stage);
			break;
	}
}
