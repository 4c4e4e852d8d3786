/*
 * executor_hooks.c
 *	  Attaches look-ahead to a starting statement, and follows it to its end.
 *
 * A node cannot see how many rows the caller asked for, and a scrollable
 * cursor's nodes get no call when a FETCH ends.  The hooks see both.
 */
#include "postgres.h"

#include "compat.h"
#include "query/executor_hooks.h"
#include "query/hints.h"
#include "query/label_node.h"
#include "query/worker_counters.h"
#include "settings.h"

static NodeVisitor attach_to_node;

static ExecutorStart_hook_type	next_start;
static ExecutorRun_hook_type	next_run;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type	next_end;

static void
prepare_for_explain(QueryState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->estate->es_query_cxt);

	worker_counters_leave_plan(state);
	label_nodes_add(state);
	MemoryContextSwitchTo(caller);
}

static void
start_executor(QueryDesc *query, int flags)
{
	QueryState *state;

	next_start(query, flags);
	if (plan_has_mark(query->plannedstmt->planTree, MARK_ROOT))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(query->estate->es_query_cxt);

		if (prefetch_scan_enabled)
			query_visit_nodes(query->planstate, attach_to_node);
		worker_counters_join_plan(query);
		MemoryContextSwitchTo(caller);
	}

	if ((state = query_state_find(query->estate)) == NULL)
		return;
	state->root = query->planstate;
	state->descriptor = query;
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		prepare_for_explain(state);
}

/* After an error the query never runs again, so there is nothing to undo. */
static void
run_executor(EXECUTOR_RUN_PARAMETERS)
{
	QueryState *state = query_state_find(query->estate);

	if (state)
	{
		state->is_running = ScanDirectionIsForward(direction);
		state->rows_requested = count;
	}
	next_run(EXECUTOR_RUN_ARGUMENTS);
	if (state)
	{
		state->is_running = false;
		hints_release_pins(state);
	}
}

/* No node runs after this, and EXPLAIN ANALYZE and auto_explain come next. */
static void
finish_executor(QueryDesc *query)
{
	QueryState *state;

	next_finish(query);
	state = query_state_find(query->estate);
	if (state && !worker_counters_is_worker(state))
		prepare_for_explain(state);
}

static void
end_executor(QueryDesc *query)
{
	QueryState *state = query_state_find(query->estate);

	if (state)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(query->estate->es_query_cxt);

		hints_end(state);
		worker_counters_send(state);
		MemoryContextSwitchTo(caller);
	}
	next_end(query);
}

void
executor_hooks_init(NodeVisitor attach)
{
	attach_to_node = attach;
	next_start = ExecutorStart_hook ? ExecutorStart_hook :
									  standard_ExecutorStart;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	next_finish = ExecutorFinish_hook ? ExecutorFinish_hook :
										standard_ExecutorFinish;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorStart_hook = start_executor;
	ExecutorRun_hook = run_executor;
	ExecutorFinish_hook = finish_executor;
	ExecutorEnd_hook = end_executor;
}
