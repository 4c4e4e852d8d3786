/*
 * pausable_plans.c
 *	  Which plans can be paused in the search for their next row.
 *
 * Every loop in such a plan has to pass through one node, its source, and all
 * work between two of the source's rows has to be small.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "am/index_am.h"
#include "query/appends.h"
#include "query/index_plan.h"
#include "rows/filter_gate.h"
#include "rows/pausable_plans.h"

static AttrNumber
column_of_key(Node *key)
{
	Node *operand = NULL;

	if (IsA(key, OpExpr))
		operand = linitial(((OpExpr *) key)->args);
	else if (IsA(key, ScalarArrayOpExpr))
		operand = linitial(((ScalarArrayOpExpr *) key)->args);
	else if (IsA(key, RowCompareExpr))
		operand = linitial(((RowCompareExpr *) key)->largs);
	else if (IsA(key, NullTest))
		operand = (Node *) ((NullTest *) key)->arg;
	if (operand && IsA(operand, RelabelType))
		operand = (Node *) ((RelabelType *) operand)->arg;
	return operand && IsA(operand, Var) ? ((Var *) operand)->varattno :
										  InvalidAttrNumber;
}

static bool
is_equality(Node *key, Oid family)
{
	if (IsA(key, NullTest))
		return ((NullTest *) key)->nulltesttype == IS_NULL;
	return !IsA(key, RowCompareExpr) &&
		   get_op_opfamily_strategy(IsA(key, OpExpr) ?
										((OpExpr *) key)->opno :
										((ScalarArrayOpExpr *) key)->opno,
									family) == BTEqualStrategyNumber;
}

/*
 * Does the index find each match without passing over other entries?  For
 * "second_column = 7" alone, a single call may read all of a B-tree.
 */
static bool
keys_bound_the_scan(const IndexPlan *plan, bool *is_unique)
{
	Relation	   index = RelationIdGetRelation(plan->index);
	const IndexAm *am = index_am_of(index);
	bool bounded = am && (am->has_btree_strategies || plan->keys == NIL);
	int	 fixed = 0;

	/* The keys are in column order. */
	*is_unique = index->rd_index->indisunique;
	foreach_ptr(Node, key, plan->keys)
	{
		AttrNumber column = column_of_key(key);

		bounded &= column != InvalidAttrNumber && column <= fixed + 1;
		if (bounded && column == fixed + 1 &&
			is_equality(key, index->rd_opfamily[fixed]))
			fixed++;
		*is_unique &= IsA(key, OpExpr);
	}
	*is_unique &= fixed == IndexRelationGetNumberOfKeyAttributes(index);
	RelationClose(index);
	return bounded;
}

static bool rows_come_cheaply(PlanState *node);

static bool
all_come_cheaply(const PlanState *append)
{
	for (int i = 0; i < append_child_count(append); i++)
	{
		if (!rows_come_cheaply(append_child(append, i)))
			return false;
	}
	return true;
}

/* Is each call of the node short, its first included? */
static bool
rows_come_cheaply(PlanState *node)
{
	IndexPlan plan;
	bool	  is_unique;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (index_plan_describe(node->plan, &plan))
		return keys_bound_the_scan(&plan, &is_unique) &&
			   (is_unique || node->plan->qual == NIL);
	if (node->plan->qual != NIL)
		return false;

	switch (nodeTag(node))
	{
		case T_SeqScanState:
			return true;
		case T_AppendState:
		case T_MergeAppendState:
			return all_come_cheaply(node);
		case T_CustomScanState:
			return is_known_parent(node->plan) && all_come_cheaply(node);
		case T_SubqueryScanState:
			return rows_come_cheaply(((SubqueryScanState *) node)->subplan);
		case T_LimitState:
			return ((Limit *) node->plan)->limitOffset == NULL &&
				   rows_come_cheaply(outerPlanState(node));
		case T_MemoizeState:
		case T_MaterialState:
			return rows_come_cheaply(outerPlanState(node));
		default:
			return false;
	}
}

/* Could the join go through any number of inner rows for one outer row? */
static bool
join_filters_many_rows(const NestLoop *join)
{
	IndexPlan plan;
	bool	  is_unique = false;
	Plan	 *inner = innerPlan(join);

	if (IsA(inner, Memoize))
		inner = outerPlan(inner);
	if (index_plan_describe(inner, &plan))
		keys_bound_the_scan(&plan, &is_unique);
	return !is_unique &&
		   (join->join.joinqual != NIL || join->join.plan.qual != NIL);
}

/* NULL if there is none.  The node has returned its first row. */
PlanState *
pausable_source_of(PlanState *node)
{
	IndexPlan plan;
	bool	  is_unique;

	check_stack_depth();
	switch (nodeTag(node))
	{
		case T_NestLoopState:
			if (!rows_come_cheaply(innerPlanState(node)) ||
				join_filters_many_rows((NestLoop *) node->plan))
				return NULL;
			return pausable_source_of(outerPlanState(node));
		case T_ResultState:
			return outerPlanState(node) ?
					   pausable_source_of(outerPlanState(node)) :
					   NULL;
		case T_SubqueryScanState:
			return pausable_source_of(((SubqueryScanState *) node)->subplan);

			/* The work of making these rows has been done. */
		case T_SortState:
		case T_FunctionScanState:
		case T_ValuesScanState:
		case T_WorkTableScanState:
		case T_NamedTuplestoreScanState:
			return node;
		case T_AggState:
			return ((Agg *) node->plan)->aggstrategy == AGG_HASHED ? node :
																	 NULL;

		case T_SeqScanState:
		case T_BitmapHeapScanState:
			return node;
		default:
			if (filter_gate_fits(node) &&
				index_plan_describe(node->plan, &plan))
				return plan.orderings == NIL &&
							   keys_bound_the_scan(&plan, &is_unique) ?
						   node :
						   NULL;
			return rows_come_cheaply(node) ? node : NULL;
	}
}
