/*
 * planner.c
 *	  Puts our nodes into finished plans.
 *
 * Offered as paths they would change the planner's choices: joins are costed
 * differently above a CustomPath, and hints drop it.  So stock plans the query,
 * and we replace the scans that it chose.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/planner.h"

#include "admin/activation.h"
#include "compat.h"
#include "rows/marked_joins.h"
#include "planner/eligibility.h"
#include "planner/make_nodes.h"
#include "planner/planner.h"
#include "planner/subqueries.h"
#include "settings.h"

#define NO_LIMIT (-1)

typedef struct Rewrite
{
	bool	   may_split; /* no EvalPlanQual, and no assignments to move */
	Bitmapset *probing_subplans; /* those worth looking ahead for */
	int		   next_id;
} Rewrite;

/* What a node's ancestors mean for it. */
typedef struct Setting
{
	int	 limit_id; /* of a Limit that counts each of its rows */
	bool may_be_marked;
	bool first_row_only; /* under LIMIT 1 */
} Setting;

/* What a subtree means for its ancestors. */
typedef struct Shape
{
	bool single_row;
	bool probes_btree; /* with keys from outside */
} Shape;

static planner_hook_type		  previous_planner_hook;
static explain_per_node_hook_type previous_explain_hook;

static Shape rewrite_plan(Rewrite *rewrite, Plan **link, Setting setting);

static bool
is_switched_on(void)
{
	return prefetch_scan_enabled && activation_is_on();
}

static Shape
rewrite_scan(Plan **link, const IndexPlan *description, Setting setting)
{
	Plan	   *plan = *link;
	Eligibility verdict = judge_index_scan(description);
	Shape		shape = {verdict.single_row, verdict.am &&
												 verdict.am->has_btree_strategies &&
												 plan->extParam != NULL};

	if (verdict.objection == NULL && !IsA(plan, BitmapIndexScan))
		*link = make_prefetch_scan((Scan *) plan, verdict.am, setting.limit_id);
	return shape;
}

static Shape
rewrite_plans(Rewrite *rewrite, List *plans, Setting setting)
{
	Shape	  shape = {false};
	ListCell *cell;

	foreach(cell, plans)
		shape.probes_btree |= rewrite_plan(rewrite, (Plan **) &lfirst(cell),
										   setting)
								  .probes_btree;
	return shape;
}

static Shape
rewrite_nested_loop(Rewrite *rewrite, NestLoop *join, Setting setting,
					bool first_row_only)
{
	Shape outer = rewrite_plan(rewrite, &outerPlan(join), setting);
	Shape inner = rewrite_plan(rewrite, &innerPlan(join), setting);

	/* Unless it is a search for a rare match, the first outer row will do. */
	first_row_only &= join->join.jointype != JOIN_ANTI &&
					  join->join.joinqual == NIL &&
					  innerPlan(join)->qual == NIL;
	if (join->nestParams != NIL && inner.probes_btree && !outer.single_row &&
		!first_row_only)
		mark_join(join, &rewrite->next_id);
	outer.single_row &= inner.single_row || join->join.inner_unique ||
						join->join.jointype == JOIN_SEMI ||
						join->join.jointype == JOIN_ANTI;
	return outer;
}

static Shape
rewrite_result(Rewrite *rewrite, Plan *result, Setting setting)
{
	Shape shape = {true};

	if (outerPlan(result))
		return rewrite_plan(rewrite, &outerPlan(result), setting);
	foreach_node(SubPlan, subplan, result->initPlan)
		shape.probes_btree |= bms_is_member(subplan->plan_id,
											rewrite->probing_subplans);
	return shape;
}

static bool
is_limit_one(const Limit *limit)
{
	const Const *count = (const Const *) limit->limitCount;

	return limit->limitOffset == NULL && count && IsA(count, Const) &&
		   !count->constisnull && DatumGetInt64(count->constvalue) == 1;
}

static Shape
rewrite_node(Rewrite *rewrite, Plan **link, Setting setting)
{
	Plan	 *plan = *link;
	Setting	  unlimited = {NO_LIMIT, setting.may_be_marked};
	IndexPlan description;
	Shape	  shape;

	if (plan->qual != NIL)
		setting = unlimited;

	switch (nodeTag(plan))
	{
		case T_CustomScan:
		case T_ForeignScan:
			/* Their owners may count on the types of the nodes below. */
			return (Shape){false};
		case T_Append:
			return rewrite_plans(rewrite, ((Append *) plan)->appendplans,
								 setting);
		case T_MergeAppend:
			return rewrite_plans(rewrite, ((MergeAppend *) plan)->mergeplans,
								 setting);
		case T_SubqueryScan:
			return rewrite_plan(rewrite, &((SubqueryScan *) plan)->subplan,
								setting);
		case T_Result:
			return rewrite_result(rewrite, plan, setting);
		case T_NestLoop:
			return rewrite_nested_loop(rewrite, (NestLoop *) plan, unlimited,
									   setting.first_row_only);
		case T_Limit:
			setting.first_row_only = is_limit_one((Limit *) plan);
			setting.limit_id = ((Limit *) plan)->limitOption ==
									   LIMIT_OPTION_WITH_TIES ?
								   NO_LIMIT :
								   plan->plan_node_id;
			return rewrite_plan(rewrite, &outerPlan(plan), setting);
		case T_LockRows:
			return rewrite_plan(rewrite, &outerPlan(plan), setting);
		default:
			if (index_plan_describe(plan, &description))
				return rewrite_scan(link, &description, setting);
			break;
	}

	shape = rewrite_plan(rewrite, &outerPlan(plan), unlimited);
	unlimited.may_be_marked |= IsA(plan, MergeJoin);
	rewrite_plan(rewrite, &innerPlan(plan), unlimited);
	if (IsA(plan, Agg))
		shape.single_row = ((Agg *) plan)->aggstrategy == AGG_PLAIN;
	else if (!IsA(plan, Memoize) && !IsA(plan, BitmapHeapScan))
		shape.single_row = false;
	return shape;
}

static Shape
rewrite_plan(Rewrite *rewrite, Plan **link, Setting setting)
{
	Shape shape;
	List *subplan_ids;
	int	  first_qual;

	if (*link == NULL)
		return (Shape){false};
	check_stack_depth();
	shape = rewrite_node(rewrite, link, setting);

	if (!rewrite->may_split || rewrite->probing_subplans == NULL ||
		shape.single_row || setting.may_be_marked)
		return shape;
	subplan_ids = subqueries_for_every_row(*link, rewrite->probing_subplans,
										   &first_qual);
	if (subplan_ids != NIL)
		*link = make_subquery_keys(*link, rewrite->next_id++, first_qual,
								   subplan_ids);
	return shape;
}

static void
rewrite_statement(PlannedStmt *statement)
{
	Rewrite rewrite = {
		.may_split = statement->commandType == CMD_SELECT &&
					 statement->rowMarks == NIL && !statement->hasModifyingCTE,
		.next_id = FIRST_NEW_ID,
	};
	Setting	  top = {NO_LIMIT};
	ListCell *cell;

	/* A subplan comes after those that it uses. */
	foreach(cell, statement->subplans)
	{
		if (rewrite_plan(&rewrite, (Plan **) &lfirst(cell), top).probes_btree)
			rewrite.probing_subplans =
				bms_add_member(rewrite.probing_subplans,
							   foreach_current_index(cell) + 1);
	}
	rewrite_plan(&rewrite, &statement->planTree, top);
}

static PlannedStmt *
plan_query(PLANNER_PARAMETERS)
{
	PlannedStmt *statement = previous_planner_hook ?
								 previous_planner_hook(PLANNER_ARGUMENTS) :
								 standard_planner(PLANNER_ARGUMENTS);

	if (activation_covers(statement))
		rewrite_statement(statement);
	return statement;
}

static void
explain_stock_scan(PlanState *node, List *ancestors, const char *relationship,
				   const char *plan_name, ExplainState *es)
{
	IndexPlan	description;
	const char *objection;

	if (previous_explain_hook)
		previous_explain_hook(node, ancestors, relationship, plan_name, es);
	if (!es->verbose ||
		!(IsA(node, IndexScanState) || IsA(node, IndexOnlyScanState)) ||
		!is_switched_on())
		return;

	index_plan_describe(node->plan, &description);
	objection = judge_index_scan(&description).objection;
	ExplainPropertyText("Left Stock Because",
						objection ? objection :
									"it is part of another extension's plan",
						es);
}

void
planner_init(void)
{
	previous_planner_hook = planner_hook;
	planner_hook = plan_query;
	previous_explain_hook = hook_explain_per_node(explain_stock_scan);
}
