/*
 * subqueries.c
 *	  Finds the correlated subqueries that a node runs, and the rows that feed them.
 *
 * Rows are held just before the first condition that has such a subquery, or
 * else before the projection, so that few are probed which never get to it.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "query/expressions.h"
#include "rows/filter_gate.h"
#include "rows/subqueries.h"

typedef struct Search
{
	bool  is_certain;
	List *found;
} Search;

static void
note_subquery(const SubPlan *subplan, Search *search)
{
	SubqueryUse *use;

	foreach_ptr(SubqueryUse, known, search->found)
	{
		if (known->subplan->plan_id == subplan->plan_id)
			return;
	}
	use = palloc_object(SubqueryUse);
	*use = (SubqueryUse){subplan, search->is_certain};
	search->found = lappend(search->found, use);
}

static bool
find_subqueries(Node *node, Search *search)
{
	bool  was_certain = search->is_certain;
	Node *certain_part;

	if (node == NULL)
		return false;
	if (IsA(node, SubPlan))
	{
		if (((SubPlan *) node)->parParam != NIL)
			note_subquery((SubPlan *) node, search);
		return false;
	}

	certain_part = was_certain ? certain_part_of(node) : NULL;
	if (certain_part != node)
	{
		find_subqueries(certain_part, search);
		search->is_certain = false;
	}
	expression_tree_walker(node, find_subqueries, search);
	search->is_certain = was_certain;
	return false;
}

static List *
add_subqueries(List *found, void *expression, bool is_certain)
{
	Search search = {is_certain, found};

	find_subqueries(expression, &search);
	return search.found;
}

/* The first of these is always evaluated, and each of the others may not be. */
static List *
add_subqueries_in_turn(List *found, List *expressions, bool is_certain)
{
	foreach_ptr(Node, expression, expressions)
		found = add_subqueries(found, expression,
							   is_certain &&
								   foreach_current_index(expression) == 0);
	return found;
}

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

static bool
calls_one_of(Node *node, const Bitmapset *plan_ids)
{
	if (node == NULL || IsA(node, Var))
		return false;
	if (IsA(node, SubPlan))
		return ((SubPlan *) node)->parParam != NIL &&
			   bms_is_member(((SubPlan *) node)->plan_id, plan_ids);
	return expression_tree_walker(node, calls_one_of,
								  unconstify(Bitmapset *, plan_ids));
}

/* For the planner: does the node run one of these subplans for its rows? */
bool
subqueries_include(const Plan *plan, const Bitmapset *plan_ids)
{
	return calls_one_of((Node *) plan->targetlist, plan_ids) ||
		   calls_one_of((Node *) plan->qual, plan_ids) ||
		   calls_one_of((Node *) join_filter_of(plan), plan_ids) ||
		   calls_one_of((Node *) hash_keys_of(plan), plan_ids);
}

static bool
uses_inner_row(Node *node, void *unused)
{
	if (node && IsA(node, Var))
		return ((Var *) node)->varno == INNER_VAR;
	return expression_tree_walker(node, uses_inner_row, NULL);
}

/* With such a condition, the planner may have proved the inner side unique. */
static bool
is_equality(Node *condition)
{
	const OpExpr *call = (const OpExpr *) condition;

	return IsA(condition, OpExpr) && list_length(call->args) == 2 &&
		   (op_mergejoinable(call->opno, exprType(linitial(call->args))) ||
			op_hashjoinable(call->opno, exprType(linitial(call->args))));
}

/* Does the join find the same pairs of rows if its filter is applied afterwards? */
static bool
join_filter_can_wait(const JoinState *join)
{
	if (join->jointype != JOIN_INNER)
		return false;
	foreach_ptr(Node, condition, join_filter_of(join->ps.plan))
	{
		if (join->single_match && is_equality(condition))
			return false;
	}
	return true;
}

/* Returns whether one of the conditions has a subquery. */
static bool
hold_in_filter(NodeSubqueries *found, List *conditions)
{
	foreach_ptr(Node, condition, conditions)
	{
		int position = foreach_current_index(condition);

		if (add_subqueries(NIL, condition, false) == NIL)
			continue;
		found->point = HOLD_IN_FILTER;
		found->early_conditions = list_copy_head(conditions, position);
		found->of_own_rows =
			add_subqueries_in_turn(NIL, list_copy_tail(conditions, position),
								   true);
		return true;
	}
	return false;
}

static void
find_in_join_filter(NodeSubqueries *found, const PlanState *node)
{
	List *conditions = join_filter_of(node->plan);
	List *uses = add_subqueries(NIL, conditions, false);

	if (uses != NIL && join_filter_can_wait((const JoinState *) node))
	{
		found->covers_join_filter = hold_in_filter(found, conditions);
		return;
	}
	foreach_ptr(SubqueryUse, use, uses)
	{
		if (!uses_inner_row((Node *) use->subplan->args, NULL))
			found->of_input = lappend(found->of_input, use);
	}
}

NodeSubqueries
subqueries_of(const PlanState *node)
{
	const Plan	  *plan = node->plan;
	NodeSubqueries found = {.point = HOLD_AFTER_FILTER};

	found.of_input = add_subqueries_in_turn(NIL, hash_keys_of(plan), true);
	if (filter_gate_fits(node))
	{
		find_in_join_filter(&found, node);
		if (found.covers_join_filter)
			found.of_own_rows = add_subqueries(found.of_own_rows, plan->qual,
											   false);
		else
			hold_in_filter(&found, plan->qual);
		found.of_own_rows = add_subqueries(found.of_own_rows, plan->targetlist,
										   found.point == HOLD_AFTER_FILTER);
	}
	else if (IsA(plan, Agg))
		found.of_input = add_subqueries(NIL, aggregates_in(plan->targetlist),
										true);
	else if (IsA(plan, Result) && outerPlan(plan))
		found.of_input = add_subqueries(NIL, plan->targetlist, true);
	return found;
}
