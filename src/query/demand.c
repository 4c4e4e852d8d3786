/*
 * demand.c
 *	  How many of a node's rows the query is certain to ask for.
 */
#include "postgres.h"

#include "common/int.h"

#include "query/demand.h"
#include "rows/join_keys.h"
#include "query/run.h"

typedef enum Appetite
{
	TAKES_ALL,	 /* once asked for anything */
	PASSES_SOME, /* yields one row at most for each that it takes */
	PASSES_ANY,	 /* takes all if it is asked for all */
	MAY_STOP,
} Appetite;

/* How many more rows will it take?  PG_INT64_MAX if it has no count. */
int64
limit_rows_left(const LimitState *limit)
{
	int64 total;

	if (limit->noCount ||
		pg_add_s64_overflow(limit->count, limit->offset, &total))
		return PG_INT64_MAX;
	return Max(total - limit->position, 0);
}

static Appetite
nested_loop_appetite(const NestLoopState *join, const PlanState *child)
{
	bool one_match = join->js.single_match || join->js.jointype == JOIN_ANTI;

	if (child == outerPlanState(join))
		return one_match ? PASSES_SOME : PASSES_ANY;
	return one_match ? MAY_STOP : PASSES_ANY;
}

static bool
is_subplan(const PlanState *parent, const PlanState *child)
{
	List *lists[] = {parent->initPlan, parent->subPlan};

	for (size_t i = 0; i < lengthof(lists); i++)
	{
		foreach_node(SubPlanState, subplan, lists[i])
		{
			if (subplan->planstate == child)
				return true;
		}
	}
	return false;
}

static Appetite
appetite_of(const PlanState *parent, const PlanState *child)
{
	if (is_subplan(parent, child))
		return MAY_STOP;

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
			return nested_loop_appetite((const NestLoopState *) parent, child);
		case T_HashJoinState:
			/* It fetches a first row, and stops there if the table turns out empty. */
			return ((const HashJoinState *) parent)->hj_HashTable ? PASSES_ANY :
																	MAY_STOP;
		case T_ResultState:
		case T_SubqueryScanState:
		case T_AppendState:
		case T_LockRowsState:
			return PASSES_SOME;
		case T_GroupState:
		case T_UniqueState:
		case T_IncrementalSortState:
		case T_ProjectSetState:
		case T_MergeAppendState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_GatherState:
		case T_GatherMergeState:
			return PASSES_ANY;
		default:
			return is_join_keys(parent->plan) ? PASSES_SOME : MAY_STOP;
	}
}

static Demand
demand_at(const List *path, int position)
{
	const PlanState *node = list_nth(path, position);
	PlanState		*parent;
	Appetite		 appetite;
	Demand			 demand;

	if (position == list_length(path) - 1)
		return (Demand){run_wants_all_rows(node->state) ? PG_INT64_MAX : 0};

	parent = list_nth(path, position + 1);
	if (IsA(parent, LimitState) && node == outerPlanState(parent))
	{
		int64 left = limit_rows_left((LimitState *) parent);

		demand = demand_at(path, position + 1);
		if (left < demand.rows)
			return (Demand){left, (LimitState *) parent};
		demand.ceiling = (LimitState *) parent;
		return demand;
	}

	appetite = appetite_of(parent, node);
	if (appetite == TAKES_ALL || appetite == MAY_STOP)
		return (Demand){appetite == TAKES_ALL ? PG_INT64_MAX : 0};

	demand = demand_at(path, position + 1);
	if (demand.rows == PG_INT64_MAX)
		return demand;
	if (appetite == PASSES_ANY)
		return (Demand){0};
	if (is_join_keys(parent->plan))
		demand.rows = Max(demand.rows - join_keys_buffered_rows(parent), 0);
	return demand;
}

/* For the first node on a path from run_path_to(), when it is asked for a row. */
Demand
demand_for(const List *path)
{
	return demand_at(path, 0);
}
