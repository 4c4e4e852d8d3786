/*
 * inner_side.c
 *	  The index searches that a plan makes when it is run for a row.
 *
 * This finds the scans that come first, and what is certain about them.  How
 * much more they really read is for their history to tell.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "partitioning/partprune.h"

#include "am/support_functions.h"
#include "compat.h"
#include "query/appends.h"
#include "query/query_state.h"
#include "rows/inner_side.h"
#include "tuning.h"

/* What is known of a node from those above it. */
typedef struct Usage
{
	bool is_certain;
	int	 certain_rows;
	bool is_one_of_many; /* children of an Append */
} Usage;

static InnerStep *find_step(InnerSide *side, PlanState *node, Usage usage);

/* Has a search, or NULL, for each index plan.  Most partitions are never asked. */
List *
inner_step_searches(const InnerSide *side, InnerStep *step)
{
	if (step->searches == NIL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(step));

		foreach_ptr(IndexPlan, plan, step->index_plans)
			step->searches =
				lappend(step->searches,
						early_search_create(step->scan->ss_currentRelation,
											plan, side->root->plan->extParam,
											side->runs_once));
		MemoryContextSwitchTo(caller);
	}
	return step->searches;
}

static bool
has_column(Node *node, void *unused)
{
	return node &&
		   (IsA(node, Var) || expression_tree_walker(node, has_column, NULL));
}

/* As in "JOIN i ON i.k = (SELECT ... WHERE x = o.k)". */
static void
note_subqueries(InnerSide *side, const PlanState *node)
{
	foreach_node(SubPlanState, state, node->subPlan)
	{
		SubPlan *subplan = state->subplan;
		bool	 is_new = subplan->parParam != NIL &&
					  !has_column((Node *) subplan->args, NULL);

		foreach_node(SubPlan, known, side->subqueries)
			is_new &= known->plan_id != subplan->plan_id;
		if (is_new)
			side->subqueries = lappend(side->subqueries, subplan);
	}
}

/* Returns whether every entry that they find has its table page read. */
static bool
collect_index_plans(const Plan *plan, List **plans)
{
	IndexPlan description;
	bool	  all_count = !IsA(plan, BitmapAnd);

	if (index_plan_describe(plan, &description))
		*plans = lappend(*plans, memcpy(palloc_object(IndexPlan), &description,
										sizeof(IndexPlan)));
	else
	{
		foreach_ptr(Plan, child,
					IsA(plan, BitmapAnd) ? ((BitmapAnd *) plan)->bitmapplans :
										   ((BitmapOr *) plan)->bitmapplans)
			all_count &= collect_index_plans(child, plans);
	}
	return all_count;
}

static InnerStep *
scan_step(InnerSide *side, PlanState *node, Usage usage)
{
	InnerStep *step = palloc0_object(InnerStep);
	bool	   is_usable = usage.is_one_of_many;

	step->is_certain = usage.is_certain;
	step->scan = (ScanState *) node;
	step->certain_matches = usage.certain_rows;
	if (!collect_index_plans(IsA(node, BitmapHeapScanState) ?
								 outerPlan(node->plan) :
								 node->plan,
							 &step->index_plans))
	{
		/* A BitmapAnd skips its other children once it has found nothing. */
		step->certain_matches = -1;
		step->is_certain = false;
	}

	if (!is_usable)
	{
		List *searches = inner_step_searches(side, step);

		foreach_ptr(EarlySearch, search, searches)
			is_usable |= search != NULL;
	}
	if (!is_usable)
		return NULL;
	step->first_target = side->target_count;
	side->target_count += list_length(step->index_plans);
	if (!side->runs_once)
		inner_history_observe(side->history, node);
	return step;
}

/* Can the Append's own pruning steps, which keep no state, be run early? */
static bool
admit_pruning(const InnerSide *side, InnerStep *step)
{
	const PartitionPruneState *pruning = step->pruning;
	List					  *expressions = NIL;
	bool					   comparisons_may_fail = false;

	for (int i = 0; i < pruning->num_partprunedata; i++)
	{
		for (int j = 0; j < pruning->partprunedata[i]->num_partrelprunedata;
			 j++)
		{
			List *steps = pruning->partprunedata[i]
							  ->partrelprunedata[j]
							  .exec_pruning_steps;

			expressions = list_concat(expressions, steps);
			foreach_ptr(PartitionPruneStepOp, each, steps)
			{
				if (!IsA(each, PartitionPruneStepOp))
					continue;
				foreach_oid(function, each->cmpfns)
					comparisons_may_fail |= !comparison_cannot_fail(function);
			}
		}
	}
	if (!early_expressions_admit(&step->pruning_keys, expressions,
								 side->root->plan->extParam))
		return false;
	step->pruning_keys.may_fail |= comparisons_may_fail;
	return true;
}

/* A ChunkAppend rescans all of its children, and an index scan then evaluates its keys. */
static void
allow_for_exclusion(const InnerSide *side, InnerStep *step,
					const PlanState *child, bool parent_is_certain)
{
	if (step == NULL || step->scan == NULL)
		return;
	step->exclusion = chunk_exclusion_create(step->scan,
											 side->root->plan->extParam);
	step->keys_are_certain = parent_is_certain && !side->runs_once &&
							 child == &step->scan->ps &&
							 !IsA(child, BitmapHeapScanState);
}

/* A MergeAppend takes a row from each child; an Append may stop at any. */
static InnerStep *
append_step(InnerSide *side, PlanState *node, PartitionPruneState *pruning,
			Usage usage)
{
	InnerStep *step = palloc0_object(InnerStep);
	bool	   found = false;

	step->is_certain = usage.is_certain;

	/* Probing partitions that the join will skip would only waste reads. */
	if (pruning && pruning->do_exec_prune)
	{
		step->pruning = pruning;
		if (!admit_pruning(side, step))
			return NULL;
	}

	usage.is_one_of_many = true;
	if (usage.certain_rows < MAX_KEYS_AHEAD)
		usage.certain_rows = 1;
	for (int i = 0; i < append_child_count(node); i++)
	{
		InnerStep *child = find_step(side, append_child(node, i), usage);

		if (may_exclude_chunks(node->plan))
			allow_for_exclusion(side, child, append_child(node, i),
								step->is_certain);
		step->children = lappend(step->children, child);
		found |= child != NULL;
		usage.is_certain &= IsA(node, MergeAppendState) ||
							usage.certain_rows == MAX_KEYS_AHEAD;
	}
	return found ? step : NULL;
}

static Usage
usage_below_limit(const Limit *limit, Usage usage)
{
	const Const *count = (const Const *) limit->limitCount;

	if (count == NULL)
		return usage;
	if (IsA(count, Const) && !count->constisnull &&
		DatumGetInt64(count->constvalue) > 0)
		usage.certain_rows =
			(int) Min(DatumGetInt64(count->constvalue),
					  Min(usage.certain_rows, MAX_KEYS_AHEAD - 1));
	else
		usage = (Usage){false, 1, usage.is_one_of_many};
	return usage;
}

/* Is the first result column that of the node's only InitPlan? */
static bool
starts_with_init_plan(const Plan *plan)
{
	const Param *first =
		plan->targetlist ?
			(Param *) linitial_node(TargetEntry, plan->targetlist)->expr :
			NULL;

	return first && IsA(first, Param) && first->paramkind == PARAM_EXEC &&
		   list_member_int(linitial_node(SubPlan, plan->initPlan)->setParam,
						   first->paramid);
}

/* Follows the inputs that are run first, down to the scans. */
static InnerStep *
find_step(InnerSide *side, PlanState *node, Usage usage)
{
	IndexPlan plan;

	if (node == NULL)
		return NULL;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!usage.is_one_of_many)
		note_subqueries(side, node);

	switch (nodeTag(node))
	{
		case T_AppendState:
			return append_step(side, node,
							   ((AppendState *) node)->as_prune_state, usage);
		case T_MergeAppendState:
			return append_step(side, node,
							   ((MergeAppendState *) node)->ms_prune_state,
							   usage);
		case T_SubqueryScanState:
			return find_step(side, ((SubqueryScanState *) node)->subplan,
							 usage);
		case T_LimitState:
			usage = usage_below_limit((Limit *) node->plan, usage);
			break;
		case T_SortState:
			usage.certain_rows = MAX_KEYS_AHEAD;
			break;
		case T_AggState:
			if (((Agg *) node->plan)->aggstrategy != AGG_SORTED &&
				((Agg *) node->plan)->aggstrategy != AGG_MIXED)
				usage.certain_rows = MAX_KEYS_AHEAD;
			break;
		case T_NestLoopState:
		case T_ProjectSetState:
			if (usage.certain_rows < MAX_KEYS_AHEAD)
				usage.certain_rows = 1;
			break;
		case T_WindowAggState:
			usage.certain_rows = 1;
			break;
		case T_ResultState:
			usage.is_certain &= ((Result *) node->plan)->resconstantqual ==
								NULL;
			if (outerPlanState(node) || list_length(node->initPlan) != 1)
				break;

			/* min() and max() become an InitPlan with a LIMIT. */
			usage.is_certain &= starts_with_init_plan(node->plan);
			usage.certain_rows = 1;
			return find_step(
				side, linitial_node(SubPlanState, node->initPlan)->planstate,
				usage);
		case T_MemoizeState:
		case T_UniqueState:
		case T_GroupState:
		case T_MaterialState:
		case T_IncrementalSortState:
			break;
		default:
			if (is_known_parent(node->plan))
				return append_step(side, node, NULL, usage);
			return IsA(node, BitmapHeapScanState) ||
						   index_plan_describe(node->plan, &plan) ?
					   scan_step(side, node, usage) :
					   NULL;
	}
	return find_step(side, outerPlanState(node), usage);
}

/* The scans of many partitions may share one subquery, and then share this. */
InnerSide *
inner_side_of(PlanState *root, bool takes_all_rows)
{
	NodeState *state = query_node_of(root);

	if (state->inner_side == NULL)
	{
		InnerSide *side = palloc0_object(InnerSide);

		side->root = root;
		side->history = inner_history_create(IsA(root, MemoizeState));
		side->step =
			find_step(side, root,
					  (Usage){true, takes_all_rows ? MAX_KEYS_AHEAD : 1});
		state->inner_side = side;
	}
	return state->inner_side;
}

/*
 * The searches with which a plan is about to start, if it is asked for so many
 * rows.  The result is in the current memory context, and nothing refers to it.
 */
InnerSide *
inner_side_for_one_run(PlanState *root, int rows)
{
	InnerSide *side = palloc_object(InnerSide);

	*side = (InnerSide){.root = root,
						.runs_once = true,
						.history = inner_history_create(false)};
	side->step = find_step(side, root, (Usage){true, rows});
	return side;
}
