/*
 * stage.c
 *	  What a plan node does with a row, as far as that leads to keys.
 *
 * A stage is made when a peeked row first comes to its node, together with those
 * above it.  So each node is analysed once at most, and in a cached statement never.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "keys/stage.h"
#include "query/appends.h"
#include "query/index_plan.h"
#include "query/query_state.h"

static List *
join_filter_of(const Plan *plan)
{
	return IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, MergeJoin) ?
			   ((const Join *) plan)->joinqual :
			   NIL;
}

static List *
hash_keys_of(const Plan *plan)
{
	if (IsA(plan, HashJoin))
		return ((const HashJoin *) plan)->hashkeys;
	return IsA(plan, Hash) ? ((const Hash *) plan)->hashkeys : NIL;
}

/* For the planner: does the node run one of these subplans for its rows? */
bool
plan_calls_subplan(const Plan *plan, const Bitmapset *plan_ids)
{
	return calls_subplan((Node *) plan->targetlist, plan_ids) ||
		   calls_subplan((Node *) plan->qual, plan_ids) ||
		   calls_subplan((Node *) join_filter_of(plan), plan_ids) ||
		   calls_subplan((Node *) hash_keys_of(plan), plan_ids);
}

/* The InitPlan that sets a parameter, if it hangs on a node that has a stage. */
const SubPlan *
init_plan_of(EState *estate, int parameter)
{
	const QueryState *query = query_state_of(estate);

	return query->init_plans ? query->init_plans[parameter] : NULL;
}

static void
note_init_plans(const PlanState *node)
{
	QueryState *query = query_state_of(node->state);

	foreach_node(SubPlan, subplan, node->plan->initPlan)
	{
		if (query->init_plans == NULL)
			query->init_plans = palloc0_array(
				const SubPlan *,
				list_length(node->state->es_plannedstmt->paramExecTypes));
		foreach_int(parameter, subplan->setParam)
			query->init_plans[parameter] = subplan->subLinkType == CTE_SUBLINK ?
											   NULL :
											   subplan;
	}
}

static const SubPlan *
correlated_init_plan(void *argument, int parameter)
{
	EState		  *estate = argument;
	const SubPlan *subplan = init_plan_of(estate, parameter);

	return subplan && exec_subplan_get_plan(estate->es_plannedstmt, subplan)
						  ->extParam ?
			   subplan :
			   NULL;
}

static List *
input_uses_of(const Plan *plan, const UseSearch *search)
{
	List *columns = NIL;

	if (IsA(plan, Agg))
		return uses_in_aggregates(list_make2(plan->targetlist, plan->qual),
								  search);
	if (!search->finds_values || !IsA(plan, NestLoop) ||
		!IsA(innerPlan(plan), FunctionScan))
		return uses_in((Node *) hash_keys_of(plan), search);

	/* As in "FROM docs, jsonb_each(doc)". */
	foreach_node(NestLoopParam, param, ((const NestLoop *) plan)->nestParams)
		columns = lappend(columns, param->paramval);
	return uses_in_arguments(columns);
}

static bool
has_value_use(List *uses)
{
	foreach_ptr(Use, use, uses)
	{
		if (use->column)
			return true;
	}
	return false;
}

/* A worker sends pointers to its leader. */
static List *
result_uses_of(const PlanState *node)
{
	return node->plan == node->state->es_plannedstmt->planTree &&
				   !IsA(node, ModifyTableState) && !IsParallelWorker() ?
			   uses_in_result(node->plan->targetlist) :
			   NIL;
}

/* In its own rows, or by returning them. */
bool
node_opens_values(const PlanState *node)
{
	const Plan *plan = node->plan;

	return has_value_use(
			   uses_in((Node *) list_make3(join_filter_of(plan), plan->qual,
										   plan->targetlist),
					   &(UseSearch){true})) ||
		   result_uses_of(node) != NIL;
}

bool
input_opens_values(const PlanState *node)
{
	return has_value_use(input_uses_of(node->plan, &(UseSearch){true}));
}

static void
add_clause(Stage *stage, Node *expression, bool is_condition,
		   const UseSearch *search)
{
	Clause *clause = palloc_object(Clause);

	*clause = (Clause){uses_in(expression, search),
					   is_condition ? formula_create((Expr *) expression) :
									  NULL};
	if (clause->uses != NIL)
		stage->last_use = list_length(stage->clauses);
	stage->clauses = lappend(stage->clauses, clause);
}

static int
add_conditions(Stage *stage, List *conditions, const UseSearch *search)
{
	foreach_ptr(Node, condition, conditions)
		add_clause(stage, condition, true, search);
	return list_length(conditions);
}

static Node *
keys_of(const Plan *plan)
{
	IndexPlan index;

	if (index_plan_describe(plan, &index))
		return (Node *) list_make2(index.keys, index.ordering_keys);
	if (IsA(plan, BitmapHeapScan))
		return (Node *) ((const BitmapHeapScan *) plan)->bitmapqualorig;
	return NULL;
}

static void
find_uses(Stage *stage)
{
	PlanState  *node = stage->node;
	const Plan *plan = node->plan;
	UseSearch	subqueries = {false, correlated_init_plan, node->state};
	UseSearch	all = subqueries;

	all.finds_values = plan_has_mark(node->state->es_plannedstmt->planTree,
									 MARK_TOAST);
	stage->key_uses = uses_in(keys_of(plan), &subqueries);
	stage->input_uses = input_uses_of(plan, &all);
	stage->result_uses = all.finds_values ? result_uses_of(node) : NIL;

	stage->last_use = -1;
	if (IsA(plan, BitmapHeapScan))
		stage->rechecks =
			add_conditions(stage,
						   ((const BitmapHeapScan *) plan)->bitmapqualorig,
						   &(UseSearch){false});
	if (IsA(plan, Result))
		add_conditions(stage, (List *) ((const Result *) plan)->resconstantqual,
					   &all);
	stage->join_clauses = add_conditions(stage, join_filter_of(plan), &all);
	add_conditions(stage, plan->qual, &all);
	add_clause(stage, (Node *) plan->targetlist, false, &all);

	stage->has_uses = stage->last_use >= stage->rechecks ||
					  stage->result_uses != NIL;
}

/* Does a row of its input come out soon, more or less as it is? */
bool
plan_passes_rows_on(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Agg:
			return ((const Agg *) plan)->aggstrategy == AGG_SORTED;
		case T_ModifyTable:
			return ((const ModifyTable *) plan)->returningLists != NIL;
		case T_Append:
		case T_CteScan:
		case T_Group:
		case T_HashJoin:
		case T_IncrementalSort:
		case T_Limit:
		case T_LockRows:
		case T_Material:
		case T_Memoize:
		case T_MergeAppend:
		case T_MergeJoin:
		case T_NestLoop:
		case T_ProjectSet:
		case T_Result:
		case T_SubqueryScan:
		case T_Unique:
		case T_WindowAgg:
			return true;
		default:
			return is_known_parent(plan);
	}
}

static bool
leads_to_keys(const Stage *stage)
{
	const Stage *parent = stage->parent;

	if (parent == NULL)
		return false;
	if (stage->node == outerPlanState(parent->node) &&
		(parent->input_uses != NIL || query_node_of(parent->node)->write ||
		 (IsA(parent->node, NestLoopState) &&
		  innerPlan(parent->node->plan)->extParam != NULL)))
		return true;
	return plan_passes_rows_on(parent->node->plan) &&
		   (parent->has_uses || parent->feeds_keys);
}

/* A subquery's rows go to an expression, and those of a shared WITH query to anyone. */
static PlanState *
consumer_of(PlanState *node)
{
	PlanState *parent = query_node_parent(node);
	int		   references = query_node_of(node)->references;

	return references == 0 ||
				   (references == 1 && IsA(parent, CteScanState) &&
					((CteScanState *) parent)->cteplanstate == node) ?
			   parent :
			   NULL;
}

Stage *
stage_of(PlanState *node)
{
	NodeState	 *state = query_node_of(node);
	MemoryContext caller;
	PlanState	 *consumer;
	Stage		 *stage;

	if (state->stage)
		return state->stage;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	consumer = consumer_of(node);
	stage = palloc0_object(Stage);
	stage->node = node;
	stage->parent = consumer ? stage_of(consumer) : NULL;
	stage->columns = palloc0_array(Formula *,
								   list_length(node->plan->targetlist));
	note_init_plans(node);
	find_uses(stage);
	stage->feeds_keys = leads_to_keys(stage);
	MemoryContextSwitchTo(caller);
	return state->stage = stage;
}

/* NULL if its rows have no such column. */
Formula *
stage_column(Stage *stage, AttrNumber column)
{
	List *target_list = stage->node->plan->targetlist;

	if (column < 1 || column > list_length(target_list))
		return NULL;
	if (stage->columns[column - 1] == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(stage));

		stage->columns[column - 1] = formula_create(
			list_nth_node(TargetEntry, target_list, column - 1)->expr);
		MemoryContextSwitchTo(caller);
	}
	return stage->columns[column - 1];
}
