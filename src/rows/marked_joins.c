/*
 * marked_joins.c
 *	  Puts PrefetchJoinKeys under the nested loops that the planner marked.
 *
 * As part of the plan, the node would have the executor describe its row twice
 * at every start, column by column, which slows a small join down.  But it only
 * passes on its input's slot, so it can be added once the executor has started.
 *
 * The mark is a plan_node_id from our range, which survives being copied, cached
 * and sent to workers.  The next id is kept for the new node.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "rows/join_keys.h"
#include "rows/marked_joins.h"

static ExecutorStart_hook_type previous_start_hook;

void
mark_join(NestLoop *join, int *next_id)
{
	join->join.plan.plan_node_id = *next_id;
	*next_id += 2;
}

static bool
equip_joins(PlanState *node, void *unused)
{
	Plan *plan = node->plan;

	/* A subplan can be reached more than once. */
	if (IsA(plan, NestLoop) && plan->plan_node_id >= FIRST_NEW_ID &&
		outerPlanState(node)->plan->plan_node_id != plan->plan_node_id + 1)
		outerPlanState(node) =
			join_keys_above(outerPlanState(node),
							join_keys_plan(outerPlan(plan),
										   plan->plan_node_id + 1));
	return planstate_tree_walker(node, equip_joins, NULL);
}

static void
start_executor(QueryDesc *query, int flags)
{
	previous_start_hook(query, flags);

	/* A marked join has parameters, and most small statements have none. */
	if (query->plannedstmt->paramExecTypes != NIL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(query->estate->es_query_cxt);

		equip_joins(query->planstate, NULL);
		MemoryContextSwitchTo(caller);
	}
}

void
marked_joins_init(void)
{
	previous_start_hook = ExecutorStart_hook ? ExecutorStart_hook :
											   standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
