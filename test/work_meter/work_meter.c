/*
 * work_meter.c
 *	  Measures the work of statements, and sets up the caches that they start
 *	  from.  For tests only; test/lib/PrefetchScan/work.sql has its functions.
 *
 * EXPLAIN ANALYZE would take a second execution, by other code paths than a
 * user's, and it sees neither a cursor nor a query's memory.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/gist_private.h"
#include "access/gistscan.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/transam.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/buf_internals.h"
#include "storage/fd.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/tuplesort.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(start_meter);
PG_FUNCTION_INFO_V1(read_meter);
PG_FUNCTION_INFO_V1(evict_blocks);
PG_FUNCTION_INFO_V1(drop_from_page_cache);
PG_FUNCTION_INFO_V1(remember_buffers);
PG_FUNCTION_INFO_V1(evict_new_buffers);
PG_FUNCTION_INFO_V1(seed_backend);
PG_FUNCTION_INFO_V1(queue_comparisons);

#if PG_VERSION_NUM >= 180000
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define RUN_ARGUMENTS query, direction, count
#define evict_buffer(buffer) EvictUnpinnedBuffer(buffer, &(bool){false})
#else
#define RUN_PARAMETERS \
	QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define RUN_ARGUMENTS query, direction, count, once
#define evict_buffer(buffer) EvictUnpinnedBuffer(buffer)
#endif

/*
 * The server keeps no peak of its memory.  It is sampled at the end of each
 * run, and once in this many rows sent or nested statements.
 */
#define SAMPLE_INTERVAL 8

/* The extension keeps flags in the higher bits of plan_node_id. */
#define NODE_NUMBER_MASK ((1 << 24) - 1)

/* Triggers can run thousands of statements, of which the first are enough. */
#define MAX_COUNTS_LENGTH 16384

#define WRITE_AND_WAIT \
	(SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | \
	 SYNC_FILE_RANGE_WAIT_AFTER)

typedef struct Meter
{
	bool		running;
	bool		counts_rows;
	int64		rows_sent; /* to the client, also before an error */
	BufferUsage buffers_at_start;
	BufferUsage buffers; /* set once it has stopped */
	int64		memory_at_start;
	int64		peak_memory;
	uint64		events;
	int			sorts; /* Sort nodes met, at the ends of all runs */
	int			nodes; /* in the plans of all runs that began a query */
	int earlier_nodes; /* without the latest run, which reads the meter */
} Meter;

static Meter		  meter;
static StringInfoData sorts; /* "number=method," for each that ran */
static char			  counts[MAX_COUNTS_LENGTH]; /* see note_counts() */
static int			  nesting;
static ExecutorStart_hook_type previous_start_hook;
static BufferTag			  *remembered_tags;
static ExecutorRun_hook_type   previous_run_hook;
static bool (*send_row)(TupleTableSlot *, DestReceiver *);

/*
 * Free space is left out, because a context doubles when it grows, and so are
 * the catalog caches, which whichever run comes first has to fill.
 */
static int64
memory_in_use(void)
{
	int64 bytes = 0;

	for (MemoryContext child = TopMemoryContext->firstchild; child;
		 child = child->nextchild)
	{
		MemoryContextCounters counters;

		if (child == CacheMemoryContext)
			continue;
		MemoryContextMemConsumed(child, &counters);
		bytes += counters.totalspace - counters.freespace;
	}
	return bytes + MemoryContextMemAllocated(TopMemoryContext, false);
}

static void
sample_memory(void)
{
	int64 growth = memory_in_use() - meter.memory_at_start;

	meter.peak_memory = Max(meter.peak_memory, growth);
}

static void
note_event(void)
{
	if (meter.events++ % SAMPLE_INTERVAL == 0)
		sample_memory();
}

static bool
send_row_and_sample(TupleTableSlot *slot, DestReceiver *receiver)
{
	note_event();
	meter.rows_sent++;
	return send_row(slot, receiver);
}

/* Many nodes can refer to one subplan. */
static bool
visit_once(PlanState *node, List **visited)
{
	if (list_member_ptr(*visited, node))
		return false;
	*visited = lappend(*visited, node);
	return true;
}

/* Below a Gather, chance decides how many rows the leader's Sort gets. */
static bool
note_sorts(PlanState *node, List **visited)
{
	if (IsA(node, GatherState) || IsA(node, GatherMergeState) ||
		!visit_once(node, visited))
		return false;
	meter.sorts += IsA(node, SortState);
	if (IsA(node, SortState) && ((SortState *) node)->sort_Done)
	{
		TuplesortInstrumentation stats;

		tuplesort_get_stats(((SortState *) node)->tuplesortstate, &stats);
		appendStringInfo(&sorts, "%d=%s,", meter.sorts,
						 tuplesort_method_name(stats.sortMethod));
	}
	return planstate_tree_walker(node, note_sorts, visited);
}

static bool
count_nodes(PlanState *node, List **visited)
{
	if (!visit_once(node, visited))
		return false;
	meter.nodes++;
	return planstate_tree_walker(node, count_nodes, visited);
}

static void
add_to_counts(const char *text)
{
	if (strlen(counts) + strlen(text) < sizeof(counts))
		strcat(counts, text);
}

/* The same for one of the extension's scans as for the one that it replaces. */
static void
describe_node(const Plan *plan, char *name, size_t size)
{
	bool is_index_scan = IsA(plan, IndexScan) || IsA(plan, IndexOnlyScan) ||
						 IsA(plan, CustomScan);

	snprintf(name, size, "node %d (%s %d with %d conditions)",
			 plan->plan_node_id & NODE_NUMBER_MASK,
			 is_index_scan ? "index scan of relation" : "tag",
			 is_index_scan ? (int) ((const Scan *) plan)->scanrelid :
							 (int) nodeTag(plan),
			 list_length(plan->qual));
}

/*
 * Adds "name=rows/loops/removed/removed," for each node, as EXPLAIN ANALYZE counts
 * them.  A bitmap has the TIDs of dead rows too, which differ from run to run.
 */
static bool
note_counts(PlanState *node, List **visited)
{
	bool is_bitmap = IsA(node, BitmapHeapScanState);
	char name[80];
	char entry[160];

	if (node->instrument == NULL || IsA(node, BitmapIndexScanState) ||
		IsA(node, BitmapAndState) || IsA(node, BitmapOrState) ||
		!visit_once(node, visited))
		return false;
	describe_node(node->plan, name, sizeof(name));
	snprintf(entry, sizeof(entry), "%s=%.0f/%.0f/%.0f/%.0f,", name,
			 node->instrument->ntuples + node->instrument->tuplecount,
			 node->instrument->nloops + node->instrument->running,
			 node->instrument->nfiltered1,
			 is_bitmap ? 0 : node->instrument->nfiltered2);
	add_to_counts(entry);
	return planstate_tree_walker(node, note_counts, visited);
}

/* Workers divide the rows among themselves by chance. */
static void
start_executor(QueryDesc *query, int flags)
{
	if (meter.running && meter.counts_rows && nesting == 0 &&
		!query->plannedstmt->parallelModeNeeded)
		query->instrument_options |= INSTRUMENT_ROWS;
	(previous_start_hook ? previous_start_hook : standard_ExecutorStart)(query,
																		 flags);
}

static void
run_executor(RUN_PARAMETERS)
{
	bool outermost = meter.running && nesting == 0;

	if (outermost)
		meter.earlier_nodes = meter.nodes;
	if (outermost && !query->already_executed)
		count_nodes(query->planstate, &(List *){NIL});
	if (outermost && query->dest->mydest == DestRemote)
	{
		send_row = query->dest->receiveSlot;
		query->dest->receiveSlot = send_row_and_sample;
	}

	nesting++;
	PG_TRY();
	{
		(previous_run_hook ? previous_run_hook :
							 standard_ExecutorRun)(RUN_ARGUMENTS);
	}
	PG_FINALLY();
	{
		nesting--;
	}
	PG_END_TRY();

	if (outermost && meter.running)
	{
		note_sorts(query->planstate, &(List *){NIL});
		note_counts(query->planstate, &(List *){NIL});
		sample_memory();
	}
	else if (meter.running)
		note_event();
}

void
_PG_init(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	initStringInfo(&sorts);
	remembered_tags = palloc0_array(BufferTag, NBuffers);
	MemoryContextSwitchTo(caller);

	previous_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}

Datum
start_meter(PG_FUNCTION_ARGS)
{
	resetStringInfo(&sorts);
	counts[0] = '\0';
	meter = (Meter){
		.running = true,
		.counts_rows = PG_GETARG_BOOL(0),
		.buffers_at_start = pgBufferUsage,
		.memory_at_start = memory_in_use(),
	};
	PG_RETURN_VOID();
}

/* Stops the meter, if it is running, and returns what it measured. */
Datum
read_meter(PG_FUNCTION_ARGS)
{
	TupleDesc row_type;
	Datum	  values[7];
	bool	  nulls[7] = {0};

	if (meter.running)
		BufferUsageAccumDiff(&meter.buffers, &pgBufferUsage,
							 &meter.buffers_at_start);
	meter.running = false;

	values[0] = Int64GetDatum(meter.buffers.shared_blks_read);
	values[1] = Int64GetDatum(meter.buffers.shared_blks_hit);
	values[2] = Int64GetDatum(meter.peak_memory / 1024);
	values[3] = Int32GetDatum(meter.earlier_nodes);
	values[4] = CStringGetTextDatum(sorts.data);
	values[5] = Int64GetDatum(meter.rows_sent);
	values[6] = CStringGetTextDatum(counts);
	get_call_result_type(fcinfo, NULL, &row_type);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(row_type, values, nulls)));
}

static int
count_files(ArrayType *files)
{
	return ArrayGetNItems(ARR_NDIM(files), ARR_DIMS(files));
}

/*
 * Of every "period" blocks of these files, evicts the first "run".  Tags are
 * read without a lock, since no other backend is at work.
 */
Datum
evict_blocks(PG_FUNCTION_ARGS)
{
	ArrayType  *array = PG_GETARG_ARRAYTYPE_P_COPY(0);
	BlockNumber run = PG_GETARG_INT32(1);
	BlockNumber period = PG_GETARG_INT32(2);
	Oid		   *files = (Oid *) ARR_DATA_PTR(array);
	int			count = count_files(array);

	qsort(files, count, sizeof(Oid), oid_cmp);
	for (int i = 0; i < NBuffers; i++)
	{
		BufferTag tag = GetBufferDescriptor(i)->tag;

		if (tag.relNumber >= FirstNormalObjectId &&
			tag.blockNum % period < run &&
			bsearch(&tag.relNumber, files, count, sizeof(Oid), oid_cmp))
			evict_buffer(i + 1);
	}
	PG_RETURN_VOID();
}

Datum
drop_from_page_cache(PG_FUNCTION_ARGS)
{
	ArrayType *files = PG_GETARG_ARRAYTYPE_P(0);

	for (int i = 0; i < count_files(files); i++)
	{
		char *path = psprintf("base/%u/%u", MyDatabaseId,
							  ((Oid *) ARR_DATA_PTR(files))[i]);
		int	  file = OpenTransientFile(path, O_RDWR);

		/* Dirty pages would stay.  Unlike fsync, this commits no journal. */
		if (file < 0 || sync_file_range(file, 0, 0, WRITE_AND_WAIT) != 0 ||
			(errno = posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED)) != 0)
			elog(ERROR, "could not drop \"%s\" from the page cache: %m", path);
		CloseTransientFile(file);
	}
	PG_RETURN_VOID();
}

Datum
remember_buffers(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < NBuffers; i++)
		remembered_tags[i] = GetBufferDescriptor(i)->tag;
	PG_RETURN_VOID();
}

/* Evicts the blocks of user relations that came in since remember_buffers(). */
Datum
evict_new_buffers(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < NBuffers; i++)
	{
		BufferTag *tag = &GetBufferDescriptor(i)->tag;

		if (tag->relNumber >= FirstNormalObjectId &&
			!BufferTagsEqual(tag, &remembered_tags[i]))
			evict_buffer(i + 1);
	}
	PG_RETURN_VOID();
}

/*
 * GiST's choice among equal subtrees, HNSW's layers and ANALYZE's sample come
 * from a generator that setseed() does not reach.
 */
Datum
seed_backend(PG_FUNCTION_ARGS)
{
	pg_prng_seed(&pg_global_prng_state, PG_GETARG_INT64(0));
	PG_RETURN_VOID();
}

static pairingheap_comparator compare_queued_items;
static int64				  comparisons;

static int
count_and_compare(const pairingheap_node *a, const pairingheap_node *b,
				  void *arg)
{
	comparisons++;
	return compare_queued_items(a, b, arg);
}

static void
rescan_and_count(IndexScanDesc scan, ScanKey keys, int key_count,
				 ScanKey orderings, int ordering_count)
{
	pairingheap *queue;

	gistrescan(scan, keys, key_count, orderings, ordering_count);
	queue = ((GISTScanOpaque) scan->opaque)->queue;
	compare_queued_items = queue->ph_compare;
	queue->ph_compare = count_and_compare;
}

/*
 * How often scans of this GiST index have compared two queued items since the
 * last call.  Counting goes on until the index's relcache entry is rebuilt.
 */
Datum
queue_comparisons(PG_FUNCTION_ARGS)
{
	Relation		index = index_open(PG_GETARG_OID(0), AccessShareLock);
	IndexAmRoutine *routine = MemoryContextAlloc(index->rd_indexcxt,
												 sizeof(IndexAmRoutine));
	int64			count = comparisons;

	*routine = *index->rd_indam;
	routine->amrescan = rescan_and_count;
	index->rd_indam = routine;
	index_close(index, AccessShareLock);
	comparisons = 0;
	PG_RETURN_INT64(count);
}
