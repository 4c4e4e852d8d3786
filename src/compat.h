/*
 * compat.h
 *	  The differences between PostgreSQL 17, 18 and 19, but for those in the
 *	  private state that src/core uses.
 */
#ifndef PREFETCH_SCAN_COMPAT_H
#define PREFETCH_SCAN_COMPAT_H

#include "access/genam.h"
#include "access/heapam.h"
#include "commands/explain.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/dsm_registry.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/memory_context.h"

/*
 * A scan resets its context for each row, and it is nearly always empty.  From a
 * library, the call alone would cost a cached join 1%.  execScan.h uses this too.
 */
static inline void
reset_context_if_used(MemoryContext context)
{
	if (unlikely(!context_is_unused(context)))
		MemoryContextReset(context);
}

#undef ResetExprContext
#define ResetExprContext(context) \
	reset_context_if_used((context)->ecxt_per_tuple_memory)

#ifndef USE_FLOAT8_BYVAL
#error "prefetch_scan needs a 64-bit build of PostgreSQL"
#endif

#define PREFETCH_SCAN_VERSION "1.1.0"

/* What changed in 19. */
#if PG_VERSION_NUM >= 190000

#define PLANNER_PARAMETERS \
	Query *query, const char *text, int cursor_options, \
		ParamListInfo parameters, ExplainState *es
#define PLANNER_ARGUMENTS query, text, cursor_options, parameters, es
#define plan_statement(query, text, cursor_options) \
	pg_plan_query(query, text, cursor_options, NULL, NULL)

#define make_node_instrumentation(options) InstrAllocNode(options, false)
#define node_buffer_usage(instrument) (&(instrument)->instr.bufusage)

/* Does each change to a leaf move its LSN?  Unlogged ones get fake LSNs. */
#define btree_keeps_lsns(index) true

#define INDEX_ROUTINES_ARE_ALLOCATED false

#define SEGMENT_INITIALIZER_PARAMETERS void *address, void *argument
#define get_named_segment(name, size, initialize, found) \
	GetNamedDSMSegment(name, size, initialize, found, NULL)

#define begin_heap_fetch(heap) heapam_index_fetch_begin(heap, SO_NONE)
#define begin_index_scan(...) index_beginscan(__VA_ARGS__, SO_NONE)
#define begin_parallel_index_scan(...) \
	index_beginscan_parallel(__VA_ARGS__, SO_NONE)
#define parallel_index_scan_size index_parallelscan_estimate
#define init_parallel_index_scan index_parallelscan_initialize

#else

#define PLANNER_PARAMETERS \
	Query *query, const char *text, int cursor_options, ParamListInfo parameters
#define PLANNER_ARGUMENTS query, text, cursor_options, parameters
#define plan_statement(query, text, cursor_options) \
	pg_plan_query(query, text, cursor_options, NULL)

typedef Instrumentation NodeInstrumentation;

#define make_node_instrumentation(options) InstrAlloc(1, options, false)
#define node_buffer_usage(instrument) (&(instrument)->bufusage)
#define btree_keeps_lsns(index) RelationNeedsWAL(index)
#define INDEX_ROUTINES_ARE_ALLOCATED true

#define SEGMENT_INITIALIZER_PARAMETERS void *address
#define get_named_segment GetNamedDSMSegment

#define begin_heap_fetch(heap) \
	GetHeapamTableAmRoutine()->index_fetch_begin(heap)

#endif

/* What only 18 has. */
#if PG_VERSION_NUM / 10000 == 18

#define begin_index_scan index_beginscan
#define begin_parallel_index_scan index_beginscan_parallel
#define parallel_index_scan_size(index, keys, orderings, snapshot) \
	index_parallelscan_estimate(index, keys, orderings, snapshot, false, true, \
								0)
#define init_parallel_index_scan(heap, index, snapshot, target) \
	index_parallelscan_initialize(heap, index, snapshot, false, true, 0, NULL, \
								  target)

#endif

/* What changed in 18. */
#if PG_VERSION_NUM >= 180000

#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "executor/execScan.h"
#include "storage/aio.h"
#include "storage/aio_subsys.h"

#define PREFETCH_SCAN_MODULE_MAGIC \
	PG_MODULE_MAGIC_EXT(.name = "prefetch_scan", \
						.version = PREFETCH_SCAN_VERSION)

#define EXECUTOR_RUN_PARAMETERS \
	QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)

#define exec_scan(node, next, recheck) \
	ExecScanExtended(node, next, recheck, (node)->ps.state->es_epq_active, \
					 (node)->ps.qual, (node)->ps.ps_ProjInfo)
#define find_matching_subplans(pruning) \
	ExecFindMatchingSubPlans(pruning, false, NULL)

#define try_lock_tuple(relation, tid, mode) \
	ConditionalLockTuple(relation, tid, mode, false)

/* It neither waits, nor reports a full lock table. */
#define acquire_lock_if_possible(tag, mode, lock) \
	LockAcquireExtended(tag, mode, false, true, false, lock, false)

#define COUNTS_INDEX_SEARCHES true

#define is_uuidv4(function) ((function) == F_UUIDV4)
#define updated_column_lists(node) ((node)->mt_updateColnosLists)
#define BITMAP_SCANS_USE_STREAM 1
#define io_workers_do_reads() (io_method == IOMETHOD_WORKER)

typedef TBMIterateResult BitmapPage;
#define begin_private_bitmap_iterator tbm_begin_private_iterate
#define hashed_group_states TupleHashEntryGetAdditional
#define create_keyless_hash_table ExecHashTableCreate
#define create_keyless_group_table(slot, size, tuples, scratch) \
	BuildTupleHashTable(NULL, (slot)->tts_tupleDescriptor, (slot)->tts_ops, 0, \
						NULL, NULL, NULL, NULL, size, 0, CurrentMemoryContext, \
						tuples, scratch, false)
#define init_range_table_of_one(estate, entry) \
	ExecInitRangeTable(estate, list_make1(entry), NIL, bms_make_singleton(1))

/* Call before the Append is initialized. */
static inline void
set_append_pruning(EState *estate, Append *append, PartitionPruneInfo *pruning)
{
	append->part_prune_index = 0;
	estate->es_part_prune_infos = list_make1(pruning);
	ExecDoInitialPruning(estate);
}

#define set_no_pruning(append) ((append)->part_prune_index = -1)

#define spare_pins() ((int) GetAdditionalPinLimit())
#define count_buffer_hit_in_pg_stat_io() \
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT, 1, 0)

/* The backend's own reads need a handle too. */
#define reads_for_io_workers() \
	(io_method == IOMETHOD_WORKER ? io_max_concurrency - 2 : 0)
#define hold_back_reads pgaio_enter_batchmode
#define submit_reads pgaio_exit_batchmode
#define submit_reads_after_error pgaio_error_cleanup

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

#define try_lock_tuple ConditionalLockTuple
#define acquire_lock_if_possible(tag, mode, lock) \
	LockAcquireExtended(tag, mode, false, true, false, lock)
#define exec_scan ExecScan
#define find_matching_subplans(pruning) ExecFindMatchingSubPlans(pruning, false)

typedef struct IndexScanInstrumentation
{
	uint64 nsearches;
} IndexScanInstrumentation;

#define is_uuidv4(function) false
#define updated_column_lists(node) \
	(((ModifyTable *) (node)->ps.plan)->updateColnosLists)

#define COUNTS_INDEX_SEARCHES false
#define BITMAP_SCANS_USE_STREAM 0
#define io_workers_do_reads() false
#define begin_index_scan(heap, index, snapshot, searches, keys, orderings) \
	index_beginscan(heap, index, snapshot, keys, orderings)
#define begin_parallel_index_scan(heap, index, searches, keys, orderings, \
								  shared) \
	index_beginscan_parallel(heap, index, keys, orderings, shared)
#define parallel_index_scan_size index_parallelscan_estimate
#define init_parallel_index_scan index_parallelscan_initialize

#define begin_private_bitmap_iterator tbm_begin_iterate
#define hashed_group_states(table, group) ((group)->additional)
#define create_keyless_hash_table(hash) \
	ExecHashTableCreate(hash, NIL, NIL, false)
#define create_keyless_group_table(slot, size, tuples, scratch) \
	BuildTupleHashTableExt(NULL, (slot)->tts_tupleDescriptor, 0, NULL, NULL, \
						   NULL, NULL, size, 0, CurrentMemoryContext, tuples, \
						   scratch, false)
#define init_range_table_of_one(estate, entry) \
	ExecInitRangeTable(estate, list_make1(entry), NIL)
#define set_append_pruning(estate, append, pruning) \
	((append)->part_prune_info = (pruning))
#define set_no_pruning(append) ((append)->part_prune_info = NULL)

typedef struct BitmapPage
{
	BlockNumber blockno;
} BitmapPage;

/* Until 17.5, a scan that needs no column does not read all-visible pages. */
#define bitmap_scan_may_skip_pages(plan) \
	(PG_VERSION_NUM < 170005 && (plan)->qual == NIL && \
	 (plan)->targetlist == NIL)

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

/* There are no I/O workers, so no batch is ever begun. */
#define reads_for_io_workers() 0
#define hold_back_reads() ((void) 0)
#define submit_reads() ((void) 0)
#define submit_reads_after_error() ((void) 0)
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
