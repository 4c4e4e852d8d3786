/*
 * demand.c
 *	  How many of a node's rows the query is certain to ask for.
 *
 * Under LIMIT 100, a join that yields one row at most for each outer row is
 * certain to take 100 outer rows.  If it can yield more, its current outer row
 * may be its last.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "core/hash_tables.h"
#include "query/appends.h"
#include "query/demand.h"
#include "query/query_state.h"

/* How a node consumes the rows of a child. */
typedef enum Consumption
{
	TAKES_ALL,	 /* once asked for anything */
	PASSES_SOME, /* yields one row at most for each that it takes */
	PASSES_ANY,	 /* takes all if it is asked for all */
	MAY_STOP,
} Consumption;

/* How many more rows will it take?  ALL_ROWS if it has no count. */
int64
limit_rows_left(const LimitState *limit)
{
	int64 total;

	if (limit->noCount ||
		pg_add_s64_overflow(limit->count, limit->offset, &total))
		return ALL_ROWS;
	return Max(total - limit->position, 0);
}

/* As a LATERAL subquery does that aggregates, or has LIMIT 1. */
static bool
yields_one_row_at_most(const Plan *plan)
{
	const Limit *limit = (const Limit *) plan;

	switch (nodeTag(plan))
	{
		case T_Agg:
			return ((const Agg *) plan)->aggstrategy == AGG_PLAIN &&
				   ((const Agg *) plan)->groupingSets == NIL;
		case T_Limit:
			return limit->limitOption == LIMIT_OPTION_COUNT &&
				   limit->limitCount && IsA(limit->limitCount, Const) &&
				   !((Const *) limit->limitCount)->constisnull &&
				   DatumGetInt64(((Const *) limit->limitCount)->constvalue) <=
					   1;
		case T_Result:
		case T_Memoize:
			return outerPlan(plan) == NULL ||
				   yields_one_row_at_most(outerPlan(plan));
		case T_SubqueryScan:
			return yields_one_row_at_most(
				((const SubqueryScan *) plan)->subplan);
		default:
			return false;
	}
}

static Consumption
join_consumption(const JoinState *join, const PlanState *child)
{
	bool one_match = join->single_match || join->jointype == JOIN_ANTI;

	if (child == outerPlanState(join))
		return one_match || yields_one_row_at_most(innerPlan(join->ps.plan)) ?
				   PASSES_SOME :
				   PASSES_ANY;
	return one_match ? MAY_STOP : PASSES_ANY;
}

/* NULL if the child is not a subplan of this parent. */
static const SubPlan *
subplan_leading_to(const PlanState *parent, const PlanState *child)
{
	List *lists[] = {parent->initPlan, parent->subPlan};

	for (size_t i = 0; i < lengthof(lists); i++)
	{
		foreach_node(SubPlanState, subplan, lists[i])
		{
			if (subplan->planstate == child &&
				subplan->subplan->subLinkType != CTE_SUBLINK)
				return subplan->subplan;
		}
	}
	return NULL;
}

static Consumption
consumption_by(const PlanState *parent, PlanState *child)
{
	const SubPlan *subplan = subplan_leading_to(parent, child);

	if (subplan)
		return subplan->useHashTable || subplan->subLinkType == ARRAY_SUBLINK ?
				   TAKES_ALL :
				   MAY_STOP;

	switch (nodeTag(parent))
	{
		case T_SortState:
		case T_HashState:
		case T_ModifyTableState:
			return TAKES_ALL;
		case T_AggState:
			return ((Agg *) parent->plan)->aggstrategy == AGG_PLAIN ||
						   ((Agg *) parent->plan)->aggstrategy == AGG_HASHED ?
					   TAKES_ALL :
					   PASSES_ANY;
		case T_NestLoopState:
			return join_consumption((const JoinState *) parent, child);
		case T_HashJoinState:
			/* It fetches a first row, and stops there if the table turns out empty. */
			if (!hash_join_has_table((const HashJoinState *) parent))
				return MAY_STOP;
			return ((const JoinState *) parent)->jointype == JOIN_INNER ?
					   join_consumption((const JoinState *) parent, child) :
					   PASSES_ANY;
		case T_CteScanState:
			/* With several readers, we cannot tell which one is asking. */
			return query_node_of(child)->references == 1 ? PASSES_SOME :
														   MAY_STOP;
		case T_WindowAggState:
			return ((WindowAgg *) parent->plan)->runCondition ? MAY_STOP :
																PASSES_ANY;
		case T_ResultState:
		case T_SubqueryScanState:
		case T_AppendState:
		case T_LockRowsState:
		case T_UniqueState:
			return PASSES_SOME;
		case T_CustomScanState:
			return is_known_parent(parent->plan) ? PASSES_SOME : MAY_STOP;
		case T_GroupState:
		case T_RecursiveUnionState:
		case T_IncrementalSortState:
		case T_ProjectSetState:
		case T_MergeAppendState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_GatherState:
		case T_GatherMergeState:
			return PASSES_ANY;
		default:
			return MAY_STOP;
	}
}

static int64
demand_of_caller(const PlanState *node)
{
	const QueryState *query = query_state_of(node->state);

	if (node != query->root || !query->is_running)
		return 0;
	if (query->rows_requested == 0 || query->rows_requested >= ALL_ROWS)
		return ALL_ROWS;
	return (int64) (query->rows_requested - query->estate->es_processed);
}

/* For a node that is being asked for a row.  That row counts. */
Demand
demand_on_node(PlanState *node)
{
	PlanState  *parent = query_node_parent(node);
	Consumption consumption;
	Demand		demand;

	check_stack_depth();
	if (parent == NULL)
		return (Demand){demand_of_caller(node)};

	if (IsA(parent, LimitState) && node == outerPlanState(parent))
	{
		int64 left = limit_rows_left((LimitState *) parent);

		demand = demand_on_node(parent);
		if (left == ALL_ROWS)
			return demand;
		return (Demand){Min(demand.rows, left), (LimitState *) parent};
	}

	consumption = consumption_by(parent, node);
	if (consumption == TAKES_ALL || consumption == MAY_STOP)
		return (Demand){consumption == TAKES_ALL ? ALL_ROWS : 0};
	demand = demand_on_node(parent);
	if (consumption == PASSES_ANY && demand.rows != ALL_ROWS)
		demand.rows = 0;
	return demand;
}
