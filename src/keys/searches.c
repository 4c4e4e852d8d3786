/*
 * searches.c
 *	  Turns a scan's index conditions into probes, for one dry run.
 *
 * The keys are private, so the running scan sees nothing.  A scan is probed as far
 * as it is asked for rows, or as far as its real runs have gone on average.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "executor/nodeIndexscan.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "am/index_am.h"
#include "am/table_am.h"
#include "keys/flow.h"
#include "keys/searches.h"
#include "query/hints.h"
#include "query/index_plan.h"

/* One index's part of a scan; a bitmap may have several. */
typedef struct IndexSearch
{
	int		   number; /* within the statement */
	ProbeShape shape;
	List	  *arguments; /* a Formula, or NULL, for each key and ordering */
	int		   list_key;  /* "= ANY", which the probes see as "="; or -1 */
} IndexSearch;

typedef struct ScanDetails
{
	List	   *searches; /* with NULL for one that cannot be probed */
	bool		intersects;
	IndexSearch by_tid;
} ScanDetails;

typedef struct ScanRun
{
	ProbeGroup group;
	DryRun	  *run;
	Stage	  *stage;
	Relation   index;
	bool	   is_lossy;
} ScanRun;

/* The row for which the scan's keys are worked out. */
typedef struct KeyRow
{
	PeekedRow row;
	int		  rows;
} KeyRow;

/*
 * The key as if its argument were a null constant, since core would compile any
 * other.  Returns false for a kind of key that probes do not know.
 */
static bool
add_key(IndexSearch *search, Node *original, List **keys)
{
	Node *key = copyObject(original);
	List *operands = NIL;

	if (IsA(key, OpExpr))
		operands = ((OpExpr *) key)->args;
	else if (IsA(key, ScalarArrayOpExpr) &&
			 search->shape.index->rd_indam->amsearcharray)
		operands = ((ScalarArrayOpExpr *) key)->args;
	else if (!IsA(key, NullTest))
		return false;

	search->arguments = lappend(search->arguments,
								operands ? formula_create(lsecond(operands)) :
										   NULL);
	if (operands)
		lsecond(operands) = makeNullConst(exprType(lsecond(operands)), -1,
										  InvalidOid);
	*keys = lappend(*keys, key);
	return true;
}

static bool
build_keys(IndexSearch *search, List *clauses, bool are_orderings,
		   ScanKey *keys, int *count)
{
	List				*constant_keys = NIL;
	IndexRuntimeKeyInfo *no_keys = NULL;
	int					 no_count = 0;

	foreach_ptr(Node, clause, clauses)
	{
		if (!add_key(search, clause, &constant_keys))
			return false;
	}
	ExecIndexBuildScanKeys(NULL, search->shape.index, constant_keys,
						   are_orderings, keys, count, &no_keys, &no_count,
						   NULL, NULL);
	return true;
}

static int
take_list_key(const ProbeShape *shape)
{
	for (int i = 0; index_am_of(shape->index)->has_btree_strategies &&
					i < shape->key_count;
		 i++)
	{
		if ((shape->keys[i].sk_flags & SK_SEARCHARRAY) &&
			shape->keys[i].sk_strategy == BTEqualStrategyNumber)
		{
			shape->keys[i].sk_flags &= ~SK_SEARCHARRAY;
			return i;
		}
	}
	return -1;
}

/* NULL if the index cannot be probed. */
static IndexSearch *
create_search(ScanState *scan, const IndexPlan *plan)
{
	Relation	 index = index_open(plan->index, NoLock);
	IndexSearch *search = palloc_object(IndexSearch);

	/* The running scan has it open for as long as we need it. */
	index_close(index, NoLock);
	*search = (IndexSearch){query_state_of(scan->ps.state)->searches++,
							{.heap = scan->ss_currentRelation,
							 .index = index,
							 .direction = plan->direction,
							 .index_only = plan->index_only}};
	if (!probe_is_possible(index, search->shape.heap) ||
		!build_keys(search, plan->keys, false, &search->shape.keys,
					&search->shape.key_count) ||
		!build_keys(search, plan->ordering_keys, true, &search->shape.orderings,
					&search->shape.ordering_count) ||
		!probe_is_listed(&search->shape))
		return NULL;

	foreach_ptr(Formula, argument, search->arguments)
	{
		if (argument && !formula_is_listed(argument))
			return NULL;
	}
	search->list_key = take_list_key(&search->shape);
	return search;
}

static void
add_searches(ScanDetails *details, ScanState *scan, const Plan *plan)
{
	IndexPlan description;

	details->intersects |= IsA(plan, BitmapAnd);
	if (index_plan_describe(plan, &description))
		details->searches = lappend(details->searches,
									create_search(scan, &description));
	else
	{
		foreach_ptr(Plan, child,
					IsA(plan, BitmapAnd) ? ((BitmapAnd *) plan)->bitmapplans :
										   ((BitmapOr *) plan)->bitmapplans)
			add_searches(details, scan, child);
	}
}

/* For "ctid = x" alone. */
static List *
tid_arguments(const TidScan *scan)
{
	const OpExpr *condition = linitial(scan->tidquals);
	const Var	 *left;

	if (list_length(scan->tidquals) > 1 || !IsA(condition, OpExpr))
		return NIL;
	left = linitial(condition->args);
	return list_make1(
		formula_create(list_nth(condition->args, IsA(left, Var) ? 1 : 0)));
}

static ScanDetails *
details_of(Stage *stage, bool with_searches)
{
	ScanState	 *scan = (ScanState *) stage->node;
	const Plan	 *plan = scan->ps.plan;
	ScanDetails	 *details = stage->details;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(stage));

	if (details == NULL)
	{
		stage->details = details = palloc0_object(ScanDetails);
		details->by_tid =
			(IndexSearch){query_state_of(scan->ps.state)->searches++,
						  {scan->ss_currentRelation}};
		if (IsA(plan, TidScan))
			details->by_tid.arguments = tid_arguments((const TidScan *) plan);
	}
	if (with_searches && details->searches == NIL && !IsA(plan, TidScan))
		add_searches(details, scan,
					 IsA(plan, BitmapHeapScan) ? outerPlan(plan) : plan);
	MemoryContextSwitchTo(caller);
	return details;
}

static void
take_match(ProbeGroup *group, const ProbeMatch *match)
{
	ScanRun	  *scan = (ScanRun *) group;
	PeekedRow *row;

	if (!peek_may_grow(peek_of(group)))
		return;

	row = peeked_row_create(scan->stage, scan->run);
	row->tuple = match->tuple;
	if (match->entry)
		row->stored = row_from_entry(match->entry,
									 RelationGetDescr(scan->index));
	if (scan->is_lossy)
		row->next_clause = 0;
	flow_through_node(row);
}

static void
end_scan(ProbeGroup *group)
{
	if (group->is_incomplete)
		dry_run_guess(((ScanRun *) group)->run, ((ScanRun *) group)->stage);
}

static ProbePurpose
open_scan(DryRun *run, Stage *stage, void (*on_done)(ProbeGroup *))
{
	ScanRun *scan = palloc_object(ScanRun);

	*scan = (ScanRun){.run = run, .stage = stage};
	probe_group_open(&scan->group, &run->group, on_done);
	return (ProbePurpose){.group = &scan->group,
						  .record = &stage->record,
						  .is_guess = run->is_guess,
						  .grace = run->grace,
						  .on_match = flow_wants_rows(stage, run) ? take_match :
																	NULL,
						  .snapshot = stage->node->state->es_snapshot};
}

void
searches_fetch(DryRun *run, Stage *stage, const PageRows *rows,
			   UseRecord *record, Counters *counters)
{
	IndexSearch *search = &details_of(stage, false)->by_tid;
	ProbePurpose purpose = open_scan(run, stage, NULL);

	((ScanRun *) purpose.group)->is_lossy = rows->count == 0;
	purpose.record = record;
	probe_fetch(peek_target(peek_of(&run->group), search->number,
							&search->shape, counters),
				rows, &purpose);
	probe_group_release(purpose.group);
}

/* Returns false if one is unknown. */
static bool
evaluate_arguments(const IndexSearch *search, PeekedRow *row, Value *values,
				   NullableDatum *arguments)
{
	foreach_ptr(Formula, formula, search->arguments)
	{
		int	  i = foreach_current_index(formula);
		Value value = formula ? peeked_row_evaluate(row, formula) :
								KNOWN_VALUE((Datum) 0, true);
		int	  length = formula && !value.isnull ?
						   get_typlen(formula_type(formula)) :
						   0;

		if (!value.is_known || value_is_out_of_line(value, length))
			return false;
		if (length == -1)
			value.datum = PointerGetDatum(PG_DETOAST_DATUM(value.datum));
		values[i] = value;
		arguments[i] = (NullableDatum){value.datum, value.isnull};
	}
	return true;
}

/*
 * The elements of a list share the matches.  One that has more elements than that
 * is not probed: the scan may not get to all, and else can read ahead by itself.
 */
static void
begin_search(IndexSearch *search, PeekedRow *row, ProbePurpose purpose)
{
	int			   count = list_length(search->arguments);
	Value		  *values = palloc_array(Value, count);
	NullableDatum *arguments = palloc_array(NullableDatum, count);
	Value		  *elements;
	int			   element_count = 1;
	ProbeTarget	  *target;

	if (!evaluate_arguments(search, row, values, arguments) ||
		(search->list_key >= 0 &&
		 (element_count = value_elements(values[search->list_key], &elements)) >
			 Max(purpose.max_matches, 1)))
	{
		purpose.group->is_incomplete = true;
		return;
	}

	search->shape.runs_once = row->run->origin->runs_once;
	target = peek_target(peek_of(purpose.group), search->number, &search->shape,
						 row->run->counters);
	((ScanRun *) purpose.group)->index = search->shape.index;
	purpose.max_matches /= Max(element_count, 1);
	for (int i = 0; i < element_count; i++)
	{
		if (search->list_key >= 0)
			arguments[search->list_key] = (NullableDatum){elements[i].datum,
														  elements[i].isnull};
		probe_begin(target, arguments, &purpose);
	}
}

/* Only our own scans count their entries, those that a filter rejects included. */
static int
usual_matches(PlanState *scan)
{
	for (NodeHints *hints = query_node_of(scan)->hints; hints;
		 hints = hints->next_on_node)
	{
		if (hints->counters.entries > 0)
			return (
				int) Min((hints->counters.entries + hints->counters.scans / 2) /
							 hints->counters.scans,
						 EVERY_ROW);
	}
	return 0;
}

static void
limit_matches(ProbePurpose *purpose, Stage *stage, int rows)
{
	PlanState *node = stage->node;

	/* A bitmap's first rows are not the index's first, nor are an intersection's. */
	if (IsA(node, BitmapHeapScanState))
		purpose->max_matches = rows == EVERY_ROW &&
									   !details_of(stage, true)->intersects ?
								   rows :
								   0;

	/* The planner hook has left it stock because it finds one row, and dead versions. */
	else if (!is_prefetch_index_scan(node->plan))
		purpose->max_matches = EVERY_ROW;
	else
	{
		purpose->max_matches = Max(rows, usual_matches(node));
		purpose->is_guess |= purpose->max_matches > rows;
	}
}

static void
note_unlisted_keys(const DryRun *run)
{
	hints_of_counters(run->counters)->limitation =
		"the keys cannot safely be worked out early";
}

static void
begin_tid_search(PeekedRow *row)
{
	List *arguments = details_of(row->stage, true)->by_tid.arguments;
	Value tid = arguments ? peeked_row_evaluate(row, linitial(arguments)) :
							UNKNOWN_VALUE;

	if (!tid.is_known)
		dry_run_guess(row->run, row->stage);
	else if (!tid.isnull && ItemPointerIsValid(DatumGetItemPointer(tid.datum)))
		searches_fetch(
			row->run, row->stage,
			page_rows_create(ItemPointerGetBlockNumberNoCheck(
								 DatumGetItemPointer(tid.datum)),
							 &DatumGetItemPointer(tid.datum)->ip_posid, 1),
			&row->stage->record, row->run->counters);
}

/* The results of any subqueries in the keys have been bound to the row. */
static void
begin_searches(PeekedRow *row)
{
	ProbePurpose purpose = open_scan(row->run, row->stage, end_scan);

	purpose.is_guess |= row->is_guess;
	limit_matches(&purpose, row->stage, ((KeyRow *) row)->rows);
	purpose.max_matches = Min(purpose.max_matches,
							  row->run->origin->max_matches);
	foreach_ptr(IndexSearch, search, details_of(row->stage, true)->searches)
	{
		if (search)
			begin_search(search, row, purpose);
		else
		{
			purpose.group->is_incomplete = true;
			note_unlisted_keys(row->run);
		}
	}
	probe_group_release(purpose.group);
}

void
searches_start(DryRun *run, Stage *stage, int rows)
{
	KeyRow *keys = palloc_object(KeyRow);

	*keys = (KeyRow){*peeked_row_create(stage, run), rows};
	if (objection_to_heap(((ScanState *) stage->node)->ss_currentRelation))
		dry_run_guess(run, stage);
	else if (IsA(stage->node, TidScanState))
		begin_tid_search(&keys->row);
	else
		flow_begin_uses(&keys->row, stage->key_uses, begin_searches);
}
