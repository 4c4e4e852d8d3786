/*
 * server_layout.c
 *	  Checks that the server's private structures are those we were built for.
 *
 * PostgreSQL refuses a library of another major version.  But a minor release
 * or a fork may change the structures that we reach into, and promises nothing
 * about them.  So we have the server allocate one of each, and compare its size
 * with our sizeof; the arrays in shared memory are checked by their contents.
 * A change that keeps the size cannot be seen.
 *
 * This runs in the postmaster too, so it reads no catalog.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "access/gistscan.h"
#include "access/hash.h"
#include "access/heapam.h"
#include "access/nbtree.h"
#include "access/parallel.h"
#include "access/relscan.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/ipc.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "loading/server_layout.h"
#include "compat.h"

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

static void
check_scans(void)
{
	/* Beginning a scan reads no more of a relation than its number of columns. */
	FormData_pg_index no_keys = {0};
	RelationData	  relation = {.rd_att = CreateTemplateTupleDesc(0),
								  .rd_index = &no_keys};
	IndexScanDesc	  scan = btbeginscan(&relation, 0, 0);
	GISTScanOpaque	  gist = gistbeginscan(&relation, 0, 0)->opaque;

	expect_size(scan, IndexScanDescData);
	expect_size(scan->opaque, BTScanOpaqueData);
	expect_size(hashbeginscan(&relation, 0, 0)->opaque, HashScanOpaqueData);
	expect_size(gist, GISTScanOpaqueData);
	expect_size(gist->giststate, GISTSTATE);
	expect_size(begin_heap_fetch(&relation), IndexFetchHeapData);
}

/* From 19 on it is not allocated, so look at one of its last members. */
static void
check_index_routine(void)
{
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

/* We make plan nodes, and our nodes' states begin with a PlanState. */
static void
check_nodes(void)
{
	EState *executor = CreateExecutorState();

	expect_size(node_from_server(T_CustomScan), CustomScan);
	expect_size(node_from_server(T_IndexScan), IndexScan);
	expect_size(node_from_server(T_IndexOnlyScan), IndexOnlyScan);
	expect_size(node_from_server(T_PlannedStmt), PlannedStmt);

	/* A Result is the one node that can be initialized without a catalog. */
	expect(has_size(ExecInitNode(node_from_server(T_Result), executor,
								 EXEC_FLAG_EXPLAIN_ONLY),
					sizeof(ResultState)),
		   "PlanState");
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

void
server_layout_check(void)
{
	/* Unlike the usual kind, this context does not round sizes to powers of 2. */
	MemoryContext scratch = GenerationContextCreate(CurrentMemoryContext,
													"prefetch_scan layout",
													ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	check_scans();
	check_index_routine();
	check_nodes();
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
