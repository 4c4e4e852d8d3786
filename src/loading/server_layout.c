/*
 * server_layout.c
 *	  Checks that the server's private structures are those we were built for.
 *
 * PostgreSQL refuses a library of another major version.  But a minor release
 * or a fork may change the structures that we reach into, and promises nothing
 * about them.  So we have the server allocate one of each, and compare its size
 * with our sizeof, which cannot show a change that keeps the size.  Where the
 * server allocates none, we have it set or read the member that we use.
 * docs/internals/core.md lists what is used.
 *
 * This runs in the postmaster too, so it reads no catalog.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "access/gistscan.h"
#include "access/hash.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/nbtree.h"
#include "access/parallel.h"
#include "access/relscan.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/ipc.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "compat.h"
#include "core/async_reads.h"
#include "loading/server_layout.h"

static bool matches = true;

static shmem_startup_hook_type previous_startup_hook;

static void
expect(bool as_built, const char *name)
{
	if (as_built || !matches)
		return;
	matches = false;

	/* Its leader has warned already. */
	if (IsParallelWorker())
		return;
	ereport(
		WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg(
			"prefetch_scan is not active, because it does not match this server"),
		errdetail(
			"The server's %s differs from that of PostgreSQL %s, for which the library was built.",
			name, PG_VERSION),
		errhint(
			"Build the library against this server's headers, and install it again."));
}

/* Allocates in the object's own context, to get the same overhead. */
static bool
has_size(void *object, Size size)
{
	void *ours = MemoryContextAlloc(GetMemoryChunkContext(object), size);

	return GetMemoryChunkSpace(object) == GetMemoryChunkSpace(ours);
}

#define expect_size(object, type) expect(has_size(object, sizeof(type)), #type)

/* For the server to look at.  It has room to spare, in case the server's is larger. */
#define roomy_zeroed(type) ((type *) palloc0(4 * sizeof(type)))

static void
do_nothing(void *argument)
{
}

static void
check_memory_context(void)
{
	MemoryContext		   context = AllocSetContextCreate(CurrentMemoryContext,
														   "prefetch_scan sample",
														   ALLOCSET_SMALL_SIZES);
	MemoryContextCallback *callback = palloc0_object(MemoryContextCallback);
	bool				   was_unused = context_is_unused(context);

	callback->func = do_nothing;
	MemoryContextRegisterResetCallback(context, callback);
	expect(was_unused && !context_is_unused(context) &&
			   context->reset_cbs == callback &&
			   CurrentMemoryContext->firstchild == context,
		   "MemoryContextData");
	MemoryContextDelete(context);
}

/* The stand-ins of bitmap scans are of this type.  This member is its last. */
static void
check_relation(void)
{
	Relation relation = roomy_zeroed(RelationData);

	relation->pgstat_info = roomy_zeroed(PgStat_TableStatus);
	relation->pgstat_info->relation = relation;
	pgstat_unlink_relation(relation);
	expect(relation->pgstat_info == NULL, "RelationData");
}

/* Of two items at the same distance, the queue puts a row before a page. */
static void
check_gist_queue(IndexScanDesc scan)
{
	GISTSearchItem *row = roomy_zeroed(GISTSearchItem);
	GISTSearchItem *page = roomy_zeroed(GISTSearchItem);
	pairingheap	   *queue;

	gistrescan(scan, NULL, 0, NULL, 0);
	queue = ((GISTScanOpaque) scan->opaque)->queue;
	expect_size(queue, pairingheap);
	row->blkno = InvalidBlockNumber;
	expect(matches && queue->ph_compare(&row->phNode, &page->phNode, scan) > 0,
		   "GISTSearchItem");
}

/* A parallel scan is told the table's size, and so opens no file. */
static void
check_heap_scan(Relation relation)
{
	ResourceOwner callers_owner = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(NULL, "prefetch_scan layout");
	TableScanDesc scan;

	CurrentResourceOwner = owner;
	scan = heap_beginscan(relation, NULL, 0, NULL,
						  &roomy_zeroed(ParallelBlockTableScanDescData)->base,
						  0);
	expect_size(scan, HeapScanDescData);
	heap_endscan(scan);
	CurrentResourceOwner = callers_owner;
	ResourceOwnerDelete(owner);
}

static void
check_scans(void)
{
	/* Beginning a scan reads little more of a relation than its number of columns. */
	RelationData  relation = {.rd_att = CreateTemplateTupleDesc(0),
							  .rd_rel = roomy_zeroed(FormData_pg_class),
							  .rd_index = roomy_zeroed(FormData_pg_index)};
	IndexScanDesc scan = btbeginscan(&relation, 0, 0);
	IndexScanDesc gist = gistbeginscan(&relation, 0, 0);

	expect_size(scan, IndexScanDescData);
	if (!matches)
		return;
	expect_size(scan->opaque, BTScanOpaqueData);
	expect(has_size(_bt_mkscankey(&relation, NULL),
					offsetof(BTScanInsertData, scankeys)),
		   "BTScanInsertData");
	expect_size(hashbeginscan(&relation, 0, 0)->opaque, HashScanOpaqueData);
	expect_size(begin_heap_fetch(&relation), IndexFetchHeapData);
	check_heap_scan(&relation);
	expect_size(gist->opaque, GISTScanOpaqueData);
	if (!matches)
		return;
	expect_size(((GISTScanOpaque) gist->opaque)->giststate, GISTSTATE);
	check_gist_queue(gist);
}

/* The postmaster has no state for I/O, so the server gets one that is made up. */
static void
check_async_reads(void)
{
#if PG_VERSION_NUM >= 180000
	PgAioBackend *real = pgaio_my_backend;
	bool		  shows_batch;

	pgaio_my_backend = roomy_zeroed(PgAioBackend);
	hold_back_reads();
	shows_batch = reads_are_held_back();
	pgaio_my_backend = real;
	expect(shows_batch, "PgAioBackend");
#endif
}

/* These need not be allocated, so look at one of their last members. */
static void
check_routines(void)
{
	expect(GetHeapamTableAmRoutine()->relation_fetch_toast_slice ==
			   heap_fetch_toast_slice,
		   "TableAmRoutine");
	expect(GetIndexAmRoutine(F_BTHANDLER)->amparallelrescan == btparallelrescan,
		   "IndexAmRoutine");
}

/* The original has room to spare, in case the server's nodes are larger. */
static void *
node_from_server(NodeTag tag)
{
	union
	{
		Node node;
		char room[4 * sizeof(CustomScan)];
	} original;

	memset(&original, 0, sizeof(original));
	original.node.type = tag;
	return copyObjectImpl(&original);
}

static PlanState *
state_from_server(void *plan, EState *executor)
{
	return ExecInitNode(plan, executor, EXEC_FLAG_EXPLAIN_ONLY);
}

/* The states of scans and joins cannot be made without a catalog. */
static void
check_node_states(void)
{
	EState		*executor = CreateExecutorState();
	Plan		*result = node_from_server(T_Result);
	Plan		*limit = node_from_server(T_Limit);
	Append		*append = node_from_server(T_Append);
	MergeAppend *merge = node_from_server(T_MergeAppend);

	expect_size(executor, EState);
	expect(has_size(state_from_server(result, executor), sizeof(ResultState)),
		   "PlanState");
	expect_size(append, Append);
	expect_size(merge, MergeAppend);
	if (!matches)
		return;

	outerPlan(limit) = result;
	append->appendplans = merge->mergeplans = list_make1(result);
#if PG_VERSION_NUM >= 180000
	append->part_prune_index = merge->part_prune_index = -1;
#endif
	expect_size(state_from_server(limit, executor), LimitState);
	expect_size(state_from_server(append, executor), AppendState);
	expect_size(state_from_server(merge, executor), MergeAppendState);
}

/* Those that we make or change. */
static void
check_nodes(void)
{
	expect_size(node_from_server(T_CustomScan), CustomScan);
	expect_size(node_from_server(T_IndexScan), IndexScan);
	expect_size(node_from_server(T_IndexOnlyScan), IndexOnlyScan);
	expect_size(node_from_server(T_PlannedStmt), PlannedStmt);
}

static bool
is_mapping_lock(int index)
{
	return BufMappingPartitionLockByIndex(index)->tranche ==
		   LWTRANCHE_BUFFER_MAPPING;
}

static void
check_shared_memory(void)
{
	expect(GetBufferDescriptor(1)->buf_id == 1 &&
			   GetBufferDescriptor(2)->buf_id == 2,
		   "BufferDesc");
	expect(is_mapping_lock(0) && is_mapping_lock(NUM_BUFFER_PARTITIONS - 1) &&
			   !is_mapping_lock(NUM_BUFFER_PARTITIONS),
		   "set of buffer mapping locks");
}

static void
shared_memory_is_ready(void)
{
	if (previous_startup_hook)
		previous_startup_hook();
	check_shared_memory();
}

/* Each may hand the server a structure that an earlier one vouches for. */
static void (*const checks[])(void) = {
	check_memory_context, check_relation, check_routines,	 check_scans,
	check_async_reads,	  check_nodes,	  check_node_states,
};

void
server_layout_check(void)
{
	/* Unlike the usual kind, this context does not round sizes to powers of 2. */
	MemoryContext scratch = GenerationContextCreate(CurrentMemoryContext,
													"prefetch_scan layout",
													ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (size_t i = 0; i < lengthof(checks) && matches; i++)
		checks[i]();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	if (process_shared_preload_libraries_in_progress)
	{
		previous_startup_hook = shmem_startup_hook;
		shmem_startup_hook = shared_memory_is_ready;
	}
	else
		check_shared_memory();
}

bool
server_layout_matches(void)
{
	return matches;
}
