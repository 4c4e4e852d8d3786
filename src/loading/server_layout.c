/*
 * server_layout.c
 *	  Checks that the server's private structures are those we were built for.
 *
 * PostgreSQL refuses a library of another major version.  But a minor release
 * or a fork may change the structures that we reach into, and promises nothing
 * about them.  So we have the server allocate one of each, and compare its size
 * with our sizeof, which cannot show a change that keeps the size.  Where the
 * server allocates none, we have it set or read the member that we use.
 * docs/internals/core.md lists what is used, and executor_layout.c checks the
 * executor's part of it.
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
#include "access/relscan.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "storage/buf_internals.h"
#include "storage/ipc.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/resowner.h"

#include "compat.h"
#include "core/async_reads.h"
#include "loading/executor_layout.h"
#include "loading/layout_sample.h"
#include "loading/server_layout.h"

static shmem_startup_hook_type previous_startup_hook;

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
	expect(queue->ph_compare(&row->phNode, &page->phNode, scan) > 0,
		   "GISTSearchItem");
}

/* A parallel scan is told the table's size, and so opens no file. */
static void
check_heap_scan(Relation relation)
{
	TableScanDesc scan;

	expect(table_block_parallelscan_estimate(relation) ==
			   sizeof(ParallelBlockTableScanDescData),
		   "ParallelBlockTableScanDescData");
	if (!layout_matches_so_far)
		return;
	scan = heap_beginscan(relation, NULL, 0, NULL,
						  &roomy_zeroed(ParallelBlockTableScanDescData)->base,
						  0);
	expect_size(scan, HeapScanDescData);
	expect_size(((HeapScanDesc) scan)->rs_parallelworkerdata,
				ParallelBlockTableScanWorkerData);
	heap_endscan(scan);
}

static void
check_scans(void)
{
	/* Beginning a scan reads little more of a relation than its number of columns. */
	Relation	  relation = sample_relation(RELKIND_RELATION);
	IndexScanDesc scan = btbeginscan(relation, 0, 0);
	IndexScanDesc gist = gistbeginscan(relation, 0, 0);

	expect_size(scan, IndexScanDescData);
	if (!layout_matches_so_far)
		return;
	expect_size(scan->opaque, BTScanOpaqueData);
	expect(has_size(_bt_mkscankey(relation, NULL),
					offsetof(BTScanInsertData, scankeys)),
		   "BTScanInsertData");
	expect_size(hashbeginscan(relation, 0, 0)->opaque, HashScanOpaqueData);
	expect_size(begin_heap_fetch(relation), IndexFetchHeapData);
	check_heap_scan(relation);
	expect_size(gist->opaque, GISTScanOpaqueData);
	if (!layout_matches_so_far)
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

	/* index_tap.c copies one, so a further member at its end matters too. */
	if (INDEX_ROUTINES_ARE_ALLOCATED)
		expect_size((void *) GetIndexAmRoutine(F_BTHANDLER), IndexAmRoutine);
}

static void
check_triggers(void)
{
	TriggerDesc *original = roomy_zeroed(TriggerDesc);
	TriggerDesc *copy;

	original->triggers = roomy_zeroed(Trigger);
	original->triggers->tgname = "";
	original->numtriggers = 1;
	copy = CopyTriggerDesc(original);
	expect(copy && has_size(copy, sizeof(TriggerDesc)), "TriggerDesc");
	expect_size(copy->triggers, Trigger);
}

/* A default partition has no values, so no function is needed to sort them. */
static void
check_partition_bounds(void)
{
	PartitionBoundSpec *bound = sample_node(PartitionBoundSpec);
	PartitionKey		key = roomy_zeroed(PartitionKeyData);
	int				   *order;

	key->strategy = PARTITION_STRATEGY_LIST;
	bound->strategy = PARTITION_STRATEGY_LIST;
	bound->is_default = true;
	expect_size(partition_bounds_create(&bound, 1, key, &order),
				PartitionBoundInfoData);
}

/* Those that we make or change. */
static void
check_nodes(void)
{
	(void) sample_node(CustomScan);
	(void) sample_node(IndexScan);
	(void) sample_node(IndexOnlyScan);
	(void) sample_node(PlannedStmt);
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
	check_memory_context, check_relation,		  check_routines,
	check_scans,		  check_async_reads,	  check_nodes,
	check_triggers,		  check_partition_bounds, executor_layout_check,
};

void
server_layout_check(void)
{
	/* Unlike the usual kind, this context does not round sizes to powers of 2. */
	MemoryContext scratch = GenerationContextCreate(CurrentMemoryContext,
													"prefetch_scan layout",
													ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ResourceOwner callers_owner = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(NULL, "prefetch_scan layout");

	/* The server counts references to the made-up relations. */
	CurrentResourceOwner = owner;
	for (size_t i = 0; i < lengthof(checks) && layout_matches_so_far; i++)
		checks[i]();
	CurrentResourceOwner = callers_owner;
	ResourceOwnerDelete(owner);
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
	return layout_matches_so_far;
}
