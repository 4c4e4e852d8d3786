/*
 * run.c
 *	  Tells nodes about the ExecutorRun() call that they are part of.
 *
 * A node cannot see its parents, nor how many rows the caller asked for, and a
 * scrollable cursor's nodes get no call when a FETCH ends.  The hook has all
 * three.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "query/run.h"

typedef struct Listener
{
	dlist_node			  link;
	EState				 *estate;
	RunCallback			  before;
	RunCallback			  after;
	void				 *argument;
	MemoryContextCallback cleanup;
} Listener;

typedef struct Run
{
	QueryDesc *query;
	bool	   wants_all_rows;
} Run;

typedef struct PathSearch
{
	int	  plan_node_id;
	List *path;
} PathSearch;

static ExecutorRun_hook_type previous_run_hook;
static dlist_head			 listeners = DLIST_STATIC_INIT(listeners);
static Run					 current_run;

static void
forget_listener(void *listener)
{
	dlist_delete(&((Listener *) listener)->link);
}

/* The callbacks, which may be NULL, surround each run of this query from now on. */
void
run_listen(EState *estate, RunCallback before, RunCallback after,
		   void *argument)
{
	Listener *listener = MemoryContextAlloc(estate->es_query_cxt,
											sizeof(Listener));

	*listener = (Listener){
		.estate = estate,
		.before = before,
		.after = after,
		.argument = argument,
		.cleanup = {forget_listener, listener},
	};
	dlist_push_tail(&listeners, &listener->link);
	MemoryContextRegisterResetCallback(estate->es_query_cxt,
									   &listener->cleanup);
}

static inline void
notify_listeners(const EState *estate, bool before)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &listeners)
	{
		Listener   *listener = dlist_container(Listener, link, iterator.cur);
		RunCallback callback = before ? listener->before : listener->after;

		if (listener->estate == estate && callback)
			callback(listener->argument);
	}
}

static void
run_executor(EXECUTOR_RUN_PARAMETERS)
{
	Run enclosing_run = current_run;

	current_run = (Run){query, count == 0 && ScanDirectionIsForward(direction)};
	PG_TRY();
	{
		notify_listeners(query->estate, true);
		if (previous_run_hook)
			previous_run_hook(EXECUTOR_RUN_ARGUMENTS);
		else
			standard_ExecutorRun(EXECUTOR_RUN_ARGUMENTS);
		notify_listeners(query->estate, false);
	}
	PG_FINALLY();
	{
		current_run = enclosing_run;
	}
	PG_END_TRY();
}

void
run_init(void)
{
	previous_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}

/* A data-modifying CTE is finished outside any run. */
static bool
is_running(const EState *estate)
{
	return current_run.query && current_run.query->estate == estate;
}

bool
run_wants_all_rows(const EState *estate)
{
	return is_running(estate) && current_run.wants_all_rows;
}

static bool
find_path(PlanState *node, PathSearch *search)
{
	if (node->plan->plan_node_id != search->plan_node_id &&
		!planstate_tree_walker(node, find_path, search))
		return false;
	search->path = lappend(search->path, node);
	return true;
}

/* A node of the running query, then its ancestors; NIL if it cannot be found. */
List *
run_path_to(const EState *estate, int plan_node_id)
{
	PathSearch search = {plan_node_id, NIL};

	if (is_running(estate))
		find_path(current_run.query->planstate, &search);
	return search.path;
}
