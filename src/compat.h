/*
 * compat.h
 *	  The differences between PostgreSQL 17 and 18.
 */
#ifndef PREFETCH_SCAN_COMPAT_H
#define PREFETCH_SCAN_COMPAT_H

#include "access/genam.h"
#include "commands/explain.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#ifndef USE_FLOAT8_BYVAL
#error "prefetch_scan needs a 64-bit build of PostgreSQL"
#endif

#if PG_VERSION_NUM >= 180000

#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "executor/execScan.h"
#include "storage/aio.h"

#define PREFETCH_SCAN_MODULE_MAGIC \
	PG_MODULE_MAGIC_EXT(.name = "prefetch_scan", .version = "1.0.0")

#define EXECUTOR_RUN_PARAMETERS \
	QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)

#define exec_scan(node, next, recheck) \
	ExecScanExtended(node, next, recheck, (node)->ps.state->es_epq_active, \
					 (node)->ps.qual, (node)->ps.ps_ProjInfo)
#define find_matching_subplans(pruning) \
	ExecFindMatchingSubPlans(pruning, false, NULL)

#define COUNTS_INDEX_SEARCHES true
#define begin_index_scan index_beginscan
#define begin_parallel_index_scan index_beginscan_parallel
#define parallel_index_scan_size(index, keys, orderings, snapshot) \
	index_parallelscan_estimate(index, keys, orderings, snapshot, false, true, \
								0)
#define init_parallel_index_scan(heap, index, snapshot, target) \
	index_parallelscan_initialize(heap, index, snapshot, false, true, 0, NULL, \
								  target)

#define spare_pins() ((int) GetAdditionalPinLimit())
#define count_buffer_hit_in_pg_stat_io() \
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT, 1, 0)

/* The backend's own reads need a handle too. */
#define reads_for_io_workers() \
	(io_method == IOMETHOD_WORKER ? io_max_concurrency - 2 : 0)
#define hold_back_reads pgaio_enter_batchmode
#define submit_reads pgaio_exit_batchmode
#define read_has_ended(read) pgaio_wref_check_done(&(read)->io_wref)
#define await_read(read) pgaio_wref_wait(&(read)->io_wref)

static inline bool
start_read(ReadBuffersOperation *read, Relation relation, BlockNumber block,
		   Buffer *buffer)
{
	*read = (ReadBuffersOperation){relation, RelationGetSmgr(relation),
								   relation->rd_rel->relpersistence,
								   MAIN_FORKNUM};
	return StartReadBuffer(read, buffer, block, 0);
}

static inline void
evict_unpinned_buffer(Buffer buffer)
{
	bool flushed;

	EvictUnpinnedBuffer(buffer, &flushed);
}

/* EXPLAIN calls a CustomScan disabled unless its custom_plans account for the count. */
static inline void
copy_disabled_count(CustomScan *node, const Plan *input)
{
	Result *placeholder;

	if (input->disabled_nodes == 0)
		return;
	placeholder = makeNode(Result);
	placeholder->plan.disabled_nodes = input->disabled_nodes;
	node->scan.plan.disabled_nodes = input->disabled_nodes;
	node->custom_plans = list_make1(placeholder);
}

/* Returns the hook that it replaced. */
static inline explain_per_node_hook_type
hook_explain_per_node(explain_per_node_hook_type hook)
{
	explain_per_node_hook_type previous = explain_per_node_hook;

	explain_per_node_hook = hook;
	return previous;
}

#else

#define PREFETCH_SCAN_MODULE_MAGIC PG_MODULE_MAGIC

#define EXECUTOR_RUN_PARAMETERS \
	QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#define run_executor_to_end(query) \
	ExecutorRun(query, ForwardScanDirection, 0, true)

#define exec_scan ExecScan
#define find_matching_subplans(pruning) ExecFindMatchingSubPlans(pruning, false)

typedef struct IndexScanInstrumentation
{
	uint64 nsearches;
} IndexScanInstrumentation;

#define COUNTS_INDEX_SEARCHES false
#define begin_index_scan(heap, index, snapshot, searches, keys, orderings) \
	index_beginscan(heap, index, snapshot, keys, orderings)
#define begin_parallel_index_scan(heap, index, searches, keys, orderings, \
								  shared) \
	index_beginscan_parallel(heap, index, keys, orderings, shared)
#define parallel_index_scan_size index_parallelscan_estimate
#define init_parallel_index_scan index_parallelscan_initialize

static inline int
spare_pins(void)
{
	uint32 pins = PG_INT16_MAX;

	/* It grants one even when there is none. */
	LimitAdditionalPins(&pins);
	return pins > 1 ? (int) pins : 0;
}

#define count_buffer_hit_in_pg_stat_io() \
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT)
#define evict_unpinned_buffer EvictUnpinnedBuffer
#define copy_disabled_count(node, input) ((void) 0)

/* There are no I/O workers, so no batch is ever begun. */
#define reads_for_io_workers() 0
#define hold_back_reads() ((void) 0)
#define submit_reads() ((void) 0)
#define read_has_ended(read) true
#define await_read(read) ((void) (read))
#define start_read(read, relation, block, buffer) \
	(*(buffer) = ReadBuffer(relation, block), false)

/* Exported, but declared in no header. */
extern PGDLLIMPORT bool ignore_checksum_failure;

/* There is no such hook, so ours is never called. */
typedef void (*explain_per_node_hook_type)(PlanState *node, List *ancestors,
										   const char	*relationship,
										   const char	*plan_name,
										   ExplainState *es);

static inline explain_per_node_hook_type
hook_explain_per_node(explain_per_node_hook_type hook)
{
	return NULL;
}

#endif
#endif
