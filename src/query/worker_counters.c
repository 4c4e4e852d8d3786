/*
 * worker_counters.c
 *	  Brings parallel workers' counters to the leader, for EXPLAIN ANALYZE.
 *
 * Core gives shared memory only to a parallel-aware CustomScan, and most
 * look-ahead has no node of its own.  So the top of the workers' part of a plan
 * gets a carrier: such a node, listed as a subplan that nothing refers to.
 * It is set up after all other nodes, and taken out before EXPLAIN can see it.
 *
 * Workers may outlast the leader's shutdown call, so the leader collects when
 * it detaches from the segment, by which time they have exited.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "nodes/extensible.h"
#include "storage/dsm.h"
#include "storage/spin.h"

#include "compat.h"
#include "core/intercept.h"
#include "core/plan_tree.h"
#include "query/hints.h"
#include "query/worker_counters.h"

typedef struct SharedNode
{
	int		 number;
	Counters counters[2]; /* the node's own, and its label's */
} SharedNode;

typedef struct SharedCounters
{
	slock_t	   mutex;
	int		   count;
	SharedNode nodes[FLEXIBLE_ARRAY_MEMBER];
} SharedCounters;

typedef struct Carrier
{
	CustomScanState state;
	CustomScan		plan;
	SubPlanState   *entry; /* in the host's subPlan */
	PlanState	   *host;
	bool			in_worker;

	SharedCounters		 *shared;
	dsm_segment			 *segment; /* in the leader, until it has collected */
	MemoryContextCallback cleanup;
} Carrier;

/* Lists the nodes that EXPLAIN ANALYZE will ask about; shared may be NULL. */
static int
list_nodes(const Carrier *carrier, SharedCounters *shared)
{
	EState *estate = carrier->host->state;
	int		count = 0;

	if (!estate->es_instrument)
		return 0;
	for (NodeHints *hints = query_state_of(estate)->hints; hints;
		 hints = hints->next_in_query)
	{
		if (hints->next_on_node)
			continue;
		if (shared)
			shared->nodes[count] = (SharedNode){plan_number(hints->node->plan)};
		count++;
	}
	return count;
}

static Size
estimate_shared(CustomScanState *state, ParallelContext *parallel)
{
	return offsetof(SharedCounters, nodes) +
		   sizeof(SharedNode) * list_nodes((Carrier *) state, NULL);
}

static void
collect(dsm_segment *segment, Datum argument)
{
	Carrier	   *carrier = (Carrier *) DatumGetPointer(argument);
	QueryState *query = query_state_find(carrier->host->state);

	carrier->segment = NULL;
	for (int i = 0; query && i < carrier->shared->count; i++)
	{
		const SharedNode *node = &carrier->shared->nodes[i];
		Counters		 *total =
			query_node_by_number(query, node->number)->from_workers;

		counters_add(&total[0], &node->counters[0]);
		counters_add(&total[1], &node->counters[1]);
	}
}

/* After an error, the query's memory may go before the segment does. */
static void
cancel_collection(void *argument)
{
	Carrier *carrier = argument;

	if (carrier->segment)
		cancel_on_dsm_detach(carrier->segment, collect,
							 PointerGetDatum(carrier));
}

static void
initialize_shared(CustomScanState *state, ParallelContext *parallel,
				  void *address)
{
	Carrier		   *carrier = (Carrier *) state;
	QueryState	   *query = query_state_of(carrier->host->state);
	SharedCounters *shared = address;

	query_visit_subtree(carrier->host, NULL, intercept_again);
	SpinLockInit(&shared->mutex);
	shared->count = list_nodes(carrier, shared);
	if (parallel->seg == NULL || shared->count == 0)
		return;

	/* Collecting must not allocate, since it also runs during an abort. */
	for (int i = 0; i < shared->count; i++)
	{
		NodeState *node = query_node_by_number(query, shared->nodes[i].number);

		if (node->from_workers == NULL)
			node->from_workers =
				MemoryContextAllocZero(query->estate->es_query_cxt,
									   sizeof(shared->nodes[i].counters));
	}
	Assert(carrier->segment == NULL);
	carrier->shared = shared;
	carrier->segment = parallel->seg;
	on_dsm_detach(parallel->seg, collect, PointerGetDatum(carrier));
}

static void
attach_worker(CustomScanState *state, shm_toc *toc, void *address)
{
	((Carrier *) state)->shared = address;
	query_visit_subtree(((Carrier *) state)->host, NULL, intercept_again);
}

static const CustomExecMethods carrier_methods = {
	.CustomName = "PrefetchCounters",
	.EstimateDSMCustomScan = estimate_shared,
	.InitializeDSMCustomScan = initialize_shared,
	.InitializeWorkerCustomScan = attach_worker,
};

static void
add_carrier(PlanState *host, bool in_worker)
{
	Carrier *carrier = (Carrier *) newNode(sizeof(Carrier), T_CustomScanState);
	PlanState  *state = &carrier->state.ss.ps;
	QueryState *query = query_state_of(host->state);

	carrier->plan.scan.plan = (Plan){.type = T_CustomScan,
									 .parallel_aware = true,
									 .plan_node_id = UNUSED_PLAN_NODE_ID};
	carrier->state.methods = &carrier_methods;
	carrier->host = host;
	carrier->in_worker = in_worker;
	state->plan = &carrier->plan.scan.plan;
	state->state = host->state;
	if (host->instrument)
		state->instrument =
			make_node_instrumentation(host->state->es_instrument);

	carrier->entry = add_idle_subplan(host, state);

	query->carriers = lappend(query->carriers, carrier);
	carrier->cleanup = (MemoryContextCallback){cancel_collection, carrier};
	MemoryContextRegisterResetCallback(host->state->es_query_cxt,
									   &carrier->cleanup);
}

static void
add_carrier_below_gather(PlanState *node, PlanState *parent)
{
	if ((IsA(node, GatherState) || IsA(node, GatherMergeState)) &&
		plan_has_mark(outerPlan(node->plan), MARK_ROOT))
		add_carrier(outerPlanState(node), false);
}

/* Leader and worker have to agree, so this goes by the plan alone. */
void
worker_counters_join_plan(QueryDesc *query)
{
	if (IsParallelWorker() && query->dest->mydest == DestTupleQueue)
		add_carrier(query->planstate, true);
	else if (query->plannedstmt->parallelModeNeeded)
		query_visit_nodes(query->planstate, add_carrier_below_gather);
}

void
worker_counters_leave_plan(QueryState *query)
{
	foreach_ptr(Carrier, carrier, query->carriers)
		remove_idle_subplan(carrier->host, carrier->entry);
}

/* Is this a worker's part of a plan, whose tree has to match the leader's? */
bool
worker_counters_is_worker(const QueryState *query)
{
	return query->carriers &&
		   ((Carrier *) linitial(query->carriers))->in_worker;
}

void
worker_counters_send(QueryState *query)
{
	SharedCounters *shared;

	if (!worker_counters_is_worker(query))
		return;
	shared = ((Carrier *) linitial(query->carriers))->shared;
	for (int i = 0; i < shared->count; i++)
	{
		SharedNode *node = &shared->nodes[i];
		NodeState  *own = query_node_by_number(query, node->number);

		for (int of_label = 0; of_label < 2; of_label++)
		{
			Counters counters = hints_local_counters(own, of_label);

			SpinLockAcquire(&shared->mutex);
			counters_add(&node->counters[of_label], &counters);
			SpinLockRelease(&shared->mutex);
		}
	}
}
