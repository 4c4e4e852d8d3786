/*
 * early_pull.c
 *	  Whether anyone could tell that a plan's rows were fetched early.
 *
 * Volatile functions, row locks and writes leave traces, and so may any node
 * that we do not know.  A function that is not leakproof may raise an error,
 * which cannot be taken back if the row turns out not to be needed.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "rows/early_pull.h"
#include "query/index_plan.h"
#include "rows/join_keys.h"

typedef struct Survey
{
	const PlannedStmt *statement; /* NULL if subplans are ruled out */
	PullRisk		   risk;
} Survey;

static void survey_plan(Survey *survey, Plan *plan, bool runs_once);

/* Returns whether there is no point in looking further. */
static bool
note_risk(Survey *survey, PullRisk risk)
{
	survey->risk = Max(survey->risk, risk);
	return survey->risk == PULL_HAS_EFFECTS;
}

static bool
survey_function(Oid function, void *survey)
{
	if (func_volatile(function) == PROVOLATILE_VOLATILE)
		return note_risk(survey, PULL_HAS_EFFECTS);
	return !get_func_leakproof(function) && note_risk(survey, PULL_MAY_FAIL);
}

static void
survey_subplan(Survey *survey, int plan_id)
{
	if (survey->statement == NULL)
		note_risk(survey, PULL_HAS_EFFECTS);
	else
		survey_plan(survey, list_nth(survey->statement->subplans, plan_id - 1),
					false);
}

static bool
survey_expression(Node *node, Survey *survey)
{
	if (node == NULL)
		return false;

	switch (nodeTag(node))
	{
		case T_List:
		case T_TargetEntry:
		case T_Var:
		case T_Const:
		case T_Param:
		case T_BoolExpr:
		case T_RelabelType:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_RowExpr:
		case T_NullTest:
		case T_BooleanTest:

		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_ScalarArrayOpExpr:
		case T_RowCompareExpr:
		case T_PartitionPruneStepOp:
		case T_PartitionPruneStepCombine:
			break;
		case T_NextValueExpr:
		case T_CurrentOfExpr:
		case T_CoerceToDomain: /* its constraints are not in the tree */
			return note_risk(survey, PULL_HAS_EFFECTS);
		case T_SubPlan:
			/* A scalar subquery fails on a second row. */
			note_risk(survey, PULL_MAY_FAIL);
			survey_subplan(survey, ((SubPlan *) node)->plan_id);
			break;
		default:
			note_risk(survey, PULL_MAY_FAIL);
			break;
	}
	return check_functions_in_node(node, survey_function, survey) ||
		   expression_tree_walker(node, survey_expression, survey);
}

static void
survey_plans(Survey *survey, List *plans)
{
	foreach_ptr(Plan, plan, plans)
		survey_plan(survey, plan, false);
}

/* Surveys what is particular to the node, but for its left and right inputs. */
static void
survey_details(Survey *survey, Plan *plan, bool runs_once)
{
	IndexPlan index;
	List	 *expressions = NIL;

	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_WorkTableScan:
		case T_NamedTuplestoreScan:
		case T_BitmapHeapScan:
		case T_Material:
		case T_Gather:
			break;

			/* These compare or hash, by functions that the plan does not list. */
		case T_Sort:
		case T_IncrementalSort:
		case T_Agg:
		case T_Group:
		case T_Unique:
		case T_SetOp:
		case T_GatherMerge:
			break;
		case T_WindowAgg:
		case T_ProjectSet:
		case T_RecursiveUnion:
			note_risk(survey, PULL_MAY_FAIL);
			break;

		case T_Append:
			survey_plans(survey, ((Append *) plan)->appendplans);
			break;
		case T_MergeAppend:
			survey_plans(survey, ((MergeAppend *) plan)->mergeplans);
			break;
		case T_BitmapAnd:
			survey_plans(survey, ((BitmapAnd *) plan)->bitmapplans);
			break;
		case T_BitmapOr:
			survey_plans(survey, ((BitmapOr *) plan)->bitmapplans);
			break;
		case T_SubqueryScan:
			survey_plan(survey, ((SubqueryScan *) plan)->subplan, runs_once);
			break;
		case T_CteScan:
			survey_subplan(survey, ((CteScan *) plan)->ctePlanId);
			break;

		case T_FunctionScan:
			if (!runs_once)
			{
				foreach_node(RangeTblFunction, function,
							 ((FunctionScan *) plan)->functions)
					expressions = lappend(expressions, function->funcexpr);
			}
			break;
		case T_ValuesScan:
			expressions = list_make1(((ValuesScan *) plan)->values_lists);
			break;
		case T_Result:
			expressions = list_make1(((Result *) plan)->resconstantqual);
			break;
		case T_Limit:
			expressions = list_make2(((Limit *) plan)->limitCount,
									 ((Limit *) plan)->limitOffset);
			if (!runs_once)
				note_risk(survey, PULL_MAY_FAIL);
			break;
		case T_Memoize:
			expressions = list_make1(((Memoize *) plan)->param_exprs);
			break;
		case T_Hash:
			expressions = list_make1(((Hash *) plan)->hashkeys);
			break;
		case T_NestLoop:
			expressions = list_make1(((Join *) plan)->joinqual);
			break;
		case T_HashJoin:
			expressions = list_make2(((Join *) plan)->joinqual,
									 ((HashJoin *) plan)->hashclauses);
			break;
		case T_MergeJoin:
			expressions = list_make2(((Join *) plan)->joinqual,
									 ((MergeJoin *) plan)->mergeclauses);
			break;

		default:
			if (index_plan_describe(plan, &index))
				expressions = list_make2(index.keys, index.ordering_keys);
			else if (!is_join_keys(plan))
				note_risk(survey, PULL_HAS_EFFECTS);
			break;
	}
	survey_expression((Node *) expressions, survey);
	list_free(expressions);
}

static bool
consumes_input_first(const Plan *plan)
{
	return IsA(plan, Sort) ||
		   (IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy == AGG_HASHED &&
			((const Agg *) plan)->groupingSets == NIL);
}

static bool
starts_with_outer_input(const Plan *plan)
{
	return IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, Limit) ||
		   IsA(plan, Unique) || IsA(plan, Result) || is_join_keys(plan);
}

/*
 * "runs_once" says that the node has started by the time of the first row, and
 * is not rescanned after it.  The first row is never early, so whatever such a
 * node finishes before its own first row does not count.
 */
static void
survey_plan(Survey *survey, Plan *plan, bool runs_once)
{
	if (plan == NULL || survey->risk == PULL_HAS_EFFECTS)
		return;
	check_stack_depth();

	survey_expression((Node *) plan->targetlist, survey);
	survey_expression((Node *) plan->qual, survey);
	foreach_node(SubPlan, subplan, plan->initPlan)
	{
		/* A CTE runs through its scans. */
		if (subplan->subLinkType != CTE_SUBLINK)
			survey_expression((Node *) subplan, survey);
	}
	survey_details(survey, plan, runs_once);

	if (!(runs_once && consumes_input_first(plan)))
		survey_plan(survey, outerPlan(plan),
					runs_once && starts_with_outer_input(plan));
	if (!(runs_once && IsA(plan, HashJoin)))
		survey_plan(survey, innerPlan(plan), false);
}

/* Of evaluating an expression early.  A subplan in it rules that out. */
PullRisk
expression_risk(Node *expression)
{
	Survey survey = {NULL, PULL_IS_INVISIBLE};

	survey_expression(expression, &survey);
	return survey.risk;
}

/* Of fetching the plan's rows early, from the second on. */
PullRisk
pull_risk(const PlannedStmt *statement, Plan *plan)
{
	Survey survey = {statement, PULL_IS_INVISIBLE};

	survey_plan(&survey, plan, true);
	return survey.risk;
}

/*
 * If it has, an early error would cut them short, and a stable function that is
 * called early might miss one of them, such as a changed setting.
 */
bool
statement_has_effects(const PlannedStmt *statement)
{
	Survey survey = {statement, PULL_IS_INVISIBLE};

	/* What lies below a Sort counts here: it may run side by side with the join. */
	survey_plan(&survey, statement->planTree, false);
	return statement->hasModifyingCTE || survey.risk == PULL_HAS_EFFECTS;
}
