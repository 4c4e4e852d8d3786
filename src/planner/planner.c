/*
 * planner.c
 *	  Puts our nodes into finished plans.
 *
 * Offered as paths they would change the planner's choices: joins are costed
 * differently above a CustomPath, and hints drop it.  So stock plans the query,
 * and we replace the index scans that it chose.  All other nodes stay, with a
 * mark on those whose rows lead to index searches.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/planner.h"

#include "compat.h"
#include "keys/stage.h"
#include "loading/activation.h"
#include "planner/eligibility.h"
#include "planner/make_nodes.h"
#include "planner/planner.h"
#include "planner/toast_tables.h"
#include "query/appends.h"
#include "query/marks.h"
#include "settings.h"

#define NO_LIMIT (-1)

/* What a node's ancestors mean for it. */
typedef struct Context
{
	List **roots; /* of the workers' parts */
	const Bitmapset
		*searching_subplans; /* those that search an index by a key */
	int	 limit_number;		 /* of a Limit that counts each of its rows */
	bool first_row_only;	 /* under LIMIT 1 */
} Context;

/* What a subtree means for its ancestors. */
typedef struct Shape
{
	bool single_row;
	bool searches_by_key; /* from outside, in an index that can be probed */
} Shape;

static planner_hook_type		  previous_planner_hook;
static explain_per_node_hook_type previous_explain_hook;

static Shape rewrite_plan(Plan **link, Context context);

static bool
is_switched_on(void)
{
	return prefetch_scan_enabled && activation_is_on();
}

static Shape
rewrite_scan(Plan **link, const IndexPlan *description, Context context)
{
	Plan	   *plan = *link;
	Eligibility verdict = judge_index_scan(description);
	Shape		shape = {verdict.single_row,
						 verdict.am && verdict.am->probe && plan->extParam != NULL};

	if (verdict.objection == NULL && !IsA(plan, BitmapIndexScan))
		*link = make_prefetch_scan((Scan *) plan, verdict.am,
								   context.limit_number);
	return shape;
}

static Shape
rewrite_plans(List *plans, Context context)
{
	Shape	  shape = {false};
	ListCell *cell;

	foreach(cell, plans)
		shape.searches_by_key |=
			rewrite_plan((Plan **) &lfirst(cell), context).searches_by_key;
	return shape;
}

static Shape
rewrite_nested_loop(NestLoop *join, Context context, bool first_row_only)
{
	Shape outer = rewrite_plan(&outerPlan(join), context);
	Shape inner = rewrite_plan(&innerPlan(join), context);

	/* Unless it is a search for a rare match, the first outer row will do. */
	first_row_only &= join->join.jointype != JOIN_ANTI &&
					  join->join.joinqual == NIL &&
					  innerPlan(join)->qual == NIL;
	if (join->nestParams != NIL && inner.searches_by_key && !outer.single_row &&
		!first_row_only)
		plan_set_mark(&join->join.plan, MARK_JOIN);
	outer.single_row &= inner.single_row || join->join.inner_unique ||
						join->join.jointype == JOIN_SEMI ||
						join->join.jointype == JOIN_ANTI;
	return outer;
}

static Shape
rewrite_result(Plan *result, Context context)
{
	Shape shape = {true};

	if (outerPlan(result))
		return rewrite_plan(&outerPlan(result), context);
	foreach_node(SubPlan, subplan, result->initPlan)
		shape.searches_by_key |= bms_is_member(subplan->plan_id,
											   context.searching_subplans);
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
rewrite_node(Plan **link, Context context)
{
	Plan	 *plan = *link;
	Context	  unlimited = {context.roots, context.searching_subplans, NO_LIMIT};
	IndexPlan description;
	Shape	  shape;

	if (plan->qual != NIL)
		context = unlimited;

	switch (nodeTag(plan))
	{
		case T_CustomScan:
		case T_ForeignScan:
			if (is_known_parent(plan))
				return rewrite_plans(((CustomScan *) plan)->custom_plans,
									 context);

			/* Their owners may count on the types of the nodes below. */
			return (Shape){false};
		case T_Append:
			return rewrite_plans(((Append *) plan)->appendplans, context);
		case T_MergeAppend:
			return rewrite_plans(((MergeAppend *) plan)->mergeplans, context);
		case T_BitmapAnd:
			return rewrite_plans(((BitmapAnd *) plan)->bitmapplans, unlimited);
		case T_BitmapOr:
			return rewrite_plans(((BitmapOr *) plan)->bitmapplans, unlimited);
		case T_SubqueryScan:
			return rewrite_plan(&((SubqueryScan *) plan)->subplan, context);
		case T_Result:
			return rewrite_result(plan, context);
		case T_NestLoop:
			return rewrite_nested_loop((NestLoop *) plan, unlimited,
									   context.first_row_only);
		case T_Limit:
			context.first_row_only = is_limit_one((Limit *) plan);
			context.limit_number = ((Limit *) plan)->limitOption ==
										   LIMIT_OPTION_WITH_TIES ?
									   NO_LIMIT :
									   plan_number(plan);
			return rewrite_plan(&outerPlan(plan), context);
		case T_LockRows:
			return rewrite_plan(&outerPlan(plan), context);
		default:
			if (index_plan_describe(plan, &description))
				return rewrite_scan(link, &description, context);
			break;
	}

	shape = rewrite_plan(&outerPlan(plan), unlimited);
	rewrite_plan(&innerPlan(plan), unlimited);
	if (IsA(plan, Agg))
		shape.single_row = ((Agg *) plan)->aggstrategy == AGG_PLAIN;
	else if (!IsA(plan, Memoize) && !IsA(plan, BitmapHeapScan))
		shape.single_row = false;
	return shape;
}

static Shape
rewrite_plan(Plan **link, Context context)
{
	Shape shape;

	if (*link == NULL)
		return (Shape){false};
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	shape = rewrite_node(link, context);

	if (context.searching_subplans &&
		plan_calls_subplan(*link, context.searching_subplans))
	{
		if (!shape.single_row || IsA(*link, Agg))
			plan_set_mark(*link, MARK_SUBQUERIES);
		shape.searches_by_key |= (*link)->extParam != NULL;
	}
	if (IsA(*link, Gather) || IsA(*link, GatherMerge))
		*context.roots = lappend(*context.roots, outerPlan(*link));
	return shape;
}

static void
rewrite_statement(PlannedStmt *statement)
{
	Bitmapset *searching = NULL;
	List	  *roots = NIL;
	PlanMark   marks = MARK_ROOT;
	ListCell  *cell;

	/* A subplan comes after those that it uses. */
	foreach(cell, statement->subplans)
	{
		if (rewrite_plan((Plan **) &lfirst(cell),
						 (Context){&roots, searching, NO_LIMIT})
				.searches_by_key)
			searching = bms_add_member(searching,
									   foreach_current_index(cell) + 1);
	}
	rewrite_plan(&statement->planTree, (Context){&roots, searching, NO_LIMIT});

	/* An index scan that was left stock is a lookup of one row. */
	if (!IsA(statement->planTree, IndexScan) &&
		statement_may_read_toast(statement))
		marks |= MARK_TOAST;
	plan_set_mark(statement->planTree, marks);
	foreach_ptr(Plan, root, roots)
		plan_set_mark(root, marks);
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
