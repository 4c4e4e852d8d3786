/*
 * risk.c
 *	  Whether anyone could tell that part of a plan was run early.
 *
 * Volatile functions, row locks and writes leave traces, and so may any node
 * that we do not know.  A function that is not leakproof may raise an error,
 * which cannot be taken back if the row turns out not to be needed.
 *
 * The answer for each node is kept, so a statement's nodes are surveyed twice
 * at most, however many ask and however often a CTE is referred to.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/syscache.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "am/support_functions.h"
#include "compat.h"
#include "query/appends.h"
#include "query/index_plan.h"
#include "query/query_state.h"
#include "query/risk.h"

typedef struct Survey
{
	QueryState *query; /* NULL for an expression that is to be compiled */
	Risk		risk;
	int			traits;
} Survey;

/* A node's answer is kept as its traits, and its risk plus one in these bits. */
#define RISK_BITS 2

static void survey_plan(Survey *survey, Plan *plan, bool runs_once);
static bool survey_expression(Node *node, Survey *survey);

/* Returns whether there is no point in looking further. */
static bool
note_risk(Survey *survey, Risk risk)
{
	survey->risk = Max(survey->risk, risk);
	return survey->risk == RISK_OF_EFFECTS;
}

/* Only a later call of one of these, or of currval(), can tell that it ran. */
static bool
only_draws_value(Oid function)
{
	return function == F_NEXTVAL || function == F_GEN_RANDOM_UUID ||
		   generates_uuid_version(function) || function == F_RANDOM_ ||
		   function == F_RANDOM_INT4_INT4 || function == F_RANDOM_INT8_INT8;
}

/* A function in SQL or a procedural language may raise notices, or run queries. */
bool
function_may_be_observed(Oid function)
{
	HeapTuple row;
	Oid		  language;

	if (function < FirstNormalObjectId ||
		(row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))) == NULL)
		return false;
	language = ((Form_pg_proc) GETSTRUCT(row))->prolang;
	ReleaseSysCache(row);
	return language != ClanguageId && language != INTERNALlanguageId;
}

static bool
survey_function(Oid function, void *argument)
{
	Survey *survey = argument;
	char	volatility = func_volatile(function);

	if (only_draws_value(function))
		survey->traits |= DRAWS_VALUES;
	else if (volatility == PROVOLATILE_VOLATILE)
		return note_risk(survey, RISK_OF_EFFECTS);
	else if (function == F_PG_CURRENT_XACT_ID_IF_ASSIGNED ||
			 function == F_TXID_CURRENT_IF_ASSIGNED)
		survey->traits |= SEES_WRITES;
	else if (volatility == PROVOLATILE_STABLE)
		survey->traits |= READS_SETTINGS;
	if (function >= FirstUnpinnedObjectId && !get_func_leakproof(function))
		survey->traits |= RUNS_USER_CODE;

	/* A copy of an expression runs in addition to the plan's own. */
	if (survey->query == NULL && function_may_be_observed(function))
		return note_risk(survey, RISK_OF_EFFECTS);

	/* Stock checked this when the statement began, perhaps as another role. */
	if (survey->query == NULL &&
		object_aclcheck(ProcedureRelationId, function, GetUserId(),
						ACL_EXECUTE) != ACLCHECK_OK)
		return note_risk(survey, RISK_OF_EFFECTS);

	/* A stable function may give another result in a later FETCH. */
	if (volatility == PROVOLATILE_STABLE || !get_func_leakproof(function))
		return note_risk(survey, RISK_OF_ERROR);
	return false;
}

/* Those by which a node sorts, groups or hashes. */
static void
survey_operators(Survey *survey, const Oid *operators, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (!comparison_cannot_fail(get_opcode(operators[i])))
			note_risk(survey, RISK_OF_ERROR);
	}
}

static void
survey_subplan(Survey *survey, int plan_id)
{
	if (survey->query == NULL)
		note_risk(survey, RISK_OF_EFFECTS);
	else
		survey_plan(survey,
					list_nth(survey->query->estate->es_plannedstmt->subplans,
							 plan_id - 1),
					false);
}

/* Its constraints are not in the tree. */
static void
survey_domain(Survey *survey, Oid type)
{
	DomainConstraintRef *domain = palloc_object(DomainConstraintRef);

	check_stack_depth();
	note_risk(survey, RISK_OF_ERROR);
	InitDomainConstraintRef(type, domain, CurrentMemoryContext, false);
	foreach_node(DomainConstraintState, constraint, domain->constraints)
		survey_expression((Node *) constraint->check_expr, survey);
}

/* These system columns change under a cursor's snapshot, but not in a copy. */
static bool
is_changing_column(Node *node, void *unused)
{
	AttrNumber column;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, is_changing_column, NULL);
	column = ((Var *) node)->varattno;
	return column == MaxTransactionIdAttributeNumber ||
		   column == MinCommandIdAttributeNumber ||
		   column == MaxCommandIdAttributeNumber;
}

static bool
survey_expression(Node *node, Survey *survey)
{
	if (node == NULL)
		return false;

	switch (nodeTag(node))
	{
		case T_Var:

			/*
			 * Making a whole row fetches its out-of-line values, and only the plan's
			 * own expression knows which of a subquery's columns are junk.
			 */
			if (((Var *) node)->varattno == InvalidAttrNumber)
				note_risk(survey,
						  survey->query ? RISK_OF_ERROR : RISK_OF_EFFECTS);
			else if (is_changing_column(node, NULL))
			{
				survey->traits |= SEES_WRITES;
				note_risk(survey, RISK_OF_ERROR);
			}
			break;
		case T_List:
		case T_TargetEntry:
		case T_Const:
		case T_Param:
		case T_BoolExpr:
		case T_RelabelType:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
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
			survey->traits |= DRAWS_VALUES;
			note_risk(survey, RISK_OF_ERROR);
			break;
		case T_SQLValueFunction:
			survey->traits |= READS_SETTINGS;
			note_risk(survey, RISK_OF_ERROR);
			break;
		case T_CurrentOfExpr:
			return note_risk(survey, RISK_OF_EFFECTS);
		case T_CoerceToDomain:
			survey_domain(survey, ((CoerceToDomain *) node)->resulttype);
			break;
		case T_SubPlan:
			/* A scalar subquery fails on a second row. */
			note_risk(survey, RISK_OF_ERROR);
			survey_subplan(survey, ((SubPlan *) node)->plan_id);
			break;
		default:
			note_risk(survey, RISK_OF_ERROR);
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
			survey->traits |= READS_TABLES;
			if (exec_rt_fetch(((Scan *) plan)->scanrelid, survey->query->estate)
					->relkind == RELKIND_SEQUENCE)
				survey->traits |= SEES_WRITES;
			break;
		case T_WorkTableScan:
		case T_NamedTuplestoreScan:
		case T_Material:
		case T_Gather:
			break;

		case T_Sort:
		case T_IncrementalSort:
			if (!(runs_once && IsA(plan, Sort)))
				survey_operators(survey, ((Sort *) plan)->sortOperators,
								 ((Sort *) plan)->numCols);
			break;
		case T_Agg:
			survey_operators(survey, ((Agg *) plan)->grpOperators,
							 ((Agg *) plan)->numCols);
			if (((Agg *) plan)->groupingSets)
				note_risk(survey, RISK_OF_ERROR);
			break;
		case T_Unique:
			survey_operators(survey, ((Unique *) plan)->uniqOperators,
							 ((Unique *) plan)->numCols);
			break;
		case T_Group:
		case T_SetOp:
		case T_GatherMerge:
		case T_WindowAgg:
		case T_ProjectSet:
		case T_RecursiveUnion:
			note_risk(survey, RISK_OF_ERROR);
			break;

		case T_Append:
			survey_plans(survey, ((Append *) plan)->appendplans);
			break;
		case T_MergeAppend:
			survey_operators(survey, ((MergeAppend *) plan)->sortOperators,
							 ((MergeAppend *) plan)->numCols);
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
		case T_BitmapHeapScan:
			expressions = list_make1(((BitmapHeapScan *) plan)->bitmapqualorig);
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
				note_risk(survey, RISK_OF_ERROR);
			break;
		case T_Memoize:
			survey_operators(survey, ((Memoize *) plan)->hashOperators,
							 ((Memoize *) plan)->numKeys);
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
			survey->traits |= READS_TABLES;
			if (index_plan_describe(plan, &index))
				expressions = list_make2(index.keys, index.ordering_keys);
			else if (is_known_parent(plan))
				survey_plans(survey, ((CustomScan *) plan)->custom_plans);
			else
				note_risk(survey, RISK_OF_EFFECTS);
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
		   IsA(plan, Unique) || IsA(plan, Result);
}

/* All but the node's own filter and target list. */
static void
survey_unfiltered(Survey *survey, Plan *plan, bool runs_once)
{
	survey_details(survey, plan, runs_once);
	if (!(runs_once && consumes_input_first(plan)))
		survey_plan(survey, outerPlan(plan),
					runs_once && starts_with_outer_input(plan));
	if (!(runs_once && IsA(plan, HashJoin)))
		survey_plan(survey, innerPlan(plan), false);
}

/*
 * "runs_once" says that the node has started by the time of the first row, and
 * is not rescanned after it.  The first row is never early, so whatever such a
 * node finishes before its own first row does not count.
 */
static void
survey_plan(Survey *survey, Plan *plan, bool runs_once)
{
	Survey own = {survey->query, RISK_NONE};
	uint8 *known;

	if (plan == NULL || survey->risk == RISK_OF_EFFECTS)
		return;
	known =
		&query_node_by_number(own.query, plan_number(plan))->risk[runs_once];
	if (*known == 0)
	{
		check_stack_depth();
		CHECK_FOR_INTERRUPTS();
		survey_expression((Node *) plan->targetlist, &own);
		survey_expression((Node *) plan->qual, &own);
		foreach_node(SubPlan, subplan, plan->initPlan)
		{
			/* A CTE runs through its scans. */
			if (subplan->subLinkType != CTE_SUBLINK)
				survey_expression((Node *) subplan, &own);
		}
		survey_unfiltered(&own, plan, runs_once);
		*known = own.traits << RISK_BITS | (own.risk + 1);
	}
	survey->traits |= *known >> RISK_BITS;
	note_risk(survey, *known % (1 << RISK_BITS) - 1);
}

static Risk
overall_risk(Hazards hazards)
{
	return hazards.traits & DRAWS_VALUES ? RISK_OF_EFFECTS : hazards.risk;
}

static Hazards
findings(const Survey *survey)
{
	return (Hazards){survey->risk, survey->traits};
}

Hazards
hazards_of_output(PlanState *node)
{
	Survey survey = {query_state_of(node->state), RISK_NONE};

	survey_plan(&survey, node->plan, true);
	return findings(&survey);
}

Hazards
hazards_of_expression(EState *estate, Node *expression)
{
	Survey survey = {query_state_of(estate), RISK_NONE};

	survey_expression(expression, &survey);
	return findings(&survey);
}

/* Ruled out by a subplan, and by a function that can be observed or may not be called. */
Hazards
hazards_of_compiling(Node *expression)
{
	Survey survey = {NULL, RISK_NONE};

	survey_expression(expression, &survey);
	return findings(&survey);
}

Risk
risk_of_output(PlanState *node)
{
	return overall_risk(hazards_of_output(node));
}

/* The caller sees to it that the node's InitPlans have run. */
Risk
risk_of_unfiltered_rows(PlanState *node)
{
	Survey survey = {query_state_of(node->state), RISK_NONE};

	survey_unfiltered(&survey, node->plan, true);
	if (is_changing_column((Node *) node->plan->targetlist, NULL) ||
		is_changing_column((Node *) node->plan->qual, NULL))
		note_risk(&survey, RISK_OF_ERROR);
	return overall_risk(findings(&survey));
}

Risk
risk_of_expression(EState *estate, Node *expression)
{
	return overall_risk(hazards_of_expression(estate, expression));
}

Risk
risk_of_compiling(Node *expression)
{
	return overall_risk(hazards_of_compiling(expression));
}

/*
 * If it has, an early error would cut them short, and a stable function that is
 * called early might miss one of them, such as a changed setting.
 */
bool
statement_has_effects(EState *estate)
{
	Survey survey = {query_state_of(estate), RISK_NONE};

	/* What lies below a Sort counts here: it may run side by side with the join. */
	survey_plan(&survey, estate->es_plannedstmt->planTree, false);
	return estate->es_plannedstmt->hasModifyingCTE ||
		   overall_risk(findings(&survey)) == RISK_OF_EFFECTS;
}

/* Reading a parameter whose InitPlan has not run would run it. */
bool
any_param_is_pending(const EState *estate, const Bitmapset *params)
{
	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
	{
		if (estate->es_param_exec_vals[id].execPlan != NULL)
			return true;
	}
	return false;
}
