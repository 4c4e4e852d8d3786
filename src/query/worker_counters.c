/*
 * worker_counters.c
 *	  Brings parallel workers' counters to the leader, for EXPLAIN ANALYZE.
 *
 * Core gives shared memory only to a CustomScan that is parallel-aware.  So
 * while an instrumented parallel query runs, our other nodes point to a copy of
 * their plan that claims to be.  EXPLAIN sees the real plan again.  A worker
 * may be sent the copy, so the flag says nothing about how a node scans.
 *
 * Workers may outlast the leader's shutdown call, so the leader collects when
 * it detaches from the segment, by which time they have exited.
 */
#include "postgres.h"

#include "storage/dsm.h"

#include "stats/stats.h"
#include "query/run.h"
#include "query/worker_counters.h"

typedef struct SharedCounters
{
	int		 worker_count;
	Counters workers[FLEXIBLE_ARRAY_MEMBER];
} SharedCounters;

/* The leader's claim on one segment. */
typedef struct Collector
{
	Counters			 *total;
	SharedCounters		 *shared;
	dsm_segment			 *segment; /* NULL once collected */
	MemoryContextCallback cleanup;
} Collector;

static void
show_stand_in(void *argument)
{
	CountingNode *node = argument;

	node->css.ss.ps.plan = node->stand_in;
}

static void
show_real_plan(void *argument)
{
	CountingNode *node = argument;

	node->css.ss.ps.plan = node->plan;
}

void
worker_counters_begin(CountingNode *node)
{
	EState *estate = node->css.ss.ps.state;

	node->plan = node->css.ss.ps.plan;
	if (likely(!estate->es_instrument) || node->plan->parallel_aware ||
		estate->es_epq_active ||
		!(IsParallelWorker() || estate->es_plannedstmt->parallelModeNeeded))
		return;

	node->stand_in = memcpy(palloc_object(CustomScan), node->plan,
							sizeof(CustomScan));
	node->stand_in->parallel_aware = true;
	run_listen(estate, show_stand_in, show_real_plan, node);

	/* A worker attaches before its run begins. */
	if (IsParallelWorker())
		show_stand_in(node);
}

static Size
size_for(int worker_count)
{
	return MAXALIGN(offsetof(SharedCounters, workers) +
					sizeof(Counters) * worker_count);
}

Size
worker_counters_size(CustomScanState *css, ParallelContext *parallel)
{
	return size_for(parallel->nworkers);
}

void *
worker_counters_end_of(void *shared)
{
	return (char *) shared +
		   size_for(((SharedCounters *) shared)->worker_count);
}

static void
collect(dsm_segment *segment, Datum argument)
{
	Collector *collector = (Collector *) DatumGetPointer(argument);

	for (int i = 0; i < collector->shared->worker_count; i++)
		counters_add(collector->total, &collector->shared->workers[i]);
	collector->segment = NULL;
}

/* After an error, the query's memory may go before the segment does. */
static void
cancel_collector(void *argument)
{
	Collector *collector = argument;

	if (collector->segment)
		cancel_on_dsm_detach(collector->segment, collect,
							 PointerGetDatum(collector));
}

void
worker_counters_share(CustomScanState *css, ParallelContext *parallel,
					  void *shared)
{
	CountingNode *node = (CountingNode *) css;
	MemoryContext context = css->ss.ps.state->es_query_cxt;
	Collector	 *collector;

	memset(shared, 0, size_for(parallel->nworkers));
	((SharedCounters *) shared)->worker_count = parallel->nworkers;
	if (parallel->seg == NULL || css->ss.ps.instrument == NULL)
		return;

	if (node->from_workers == NULL)
		node->from_workers = MemoryContextAllocZero(context, sizeof(Counters));
	collector = MemoryContextAlloc(context, sizeof(Collector));
	*collector = (Collector){node->from_workers,
							 shared,
							 parallel->seg,
							 {cancel_collector, collector}};
	on_dsm_detach(parallel->seg, collect, PointerGetDatum(collector));
	MemoryContextRegisterResetCallback(context, &collector->cleanup);
}

void
worker_counters_attach(CustomScanState *css, shm_toc *toc, void *shared)
{
	((CountingNode *) css)->for_leader =
		&((SharedCounters *) shared)->workers[ParallelWorkerNumber];
}

/* Reports this process's counters to all who want them. */
void
worker_counters_end(CountingNode *node)
{
	/* Adds, since a rescanned Gather reuses the slot for a new worker. */
	if (node->for_leader)
		counters_add(node->for_leader, &node->counters);
	if (node->counters.scans > 0)
		stats_report(&node->counters);
}

Counters
worker_counters_total(const CountingNode *node)
{
	Counters total = node->counters;

	if (node->from_workers)
		counters_add(&total, node->from_workers);
	return total;
}
