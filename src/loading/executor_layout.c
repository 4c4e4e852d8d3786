/*
 * executor_layout.c
 *	  Checks that the executor's states are those we were built for.
 *
 * The server initializes a made-up plan node of each kind whose state we read.
 * That needs no catalog as long as nothing has a type: the nodes have no columns,
 * keys or conditions, and their table is in the EState as if already opened.
 * No node is run, and none holds anything but memory, so none is ended.
 *
 * In the postmaster a catalog lookup or an injection point would crash.  Before
 * adding a node, read its ExecInit function in each supported version.
 */
#include "postgres.h"

#include "executor/execPartition.h"
#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "executor/nodeAgg.h"
#include "executor/nodeBitmapHeapscan.h"
#include "executor/nodeHash.h"
#include "executor/nodeSubplan.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "partitioning/partdesc.h"
#include "utils/partcache.h"
#include "utils/queryenvironment.h"
#include "utils/tuplestore.h"

#include "compat.h"
#include "core/hash_tables.h"
#include "loading/executor_layout.h"
#include "loading/layout_sample.h"

/* Range table entries and subplans are numbered from 1. */
#define ONLY_TABLE 1
#define ONLY_SUBPLAN 1

/* The second shows how far apart the parameters are. */
#define CTE_PARAMETER 0
#define WORK_TABLE_PARAMETER 1

/* It falls into the second bucket, which shows how far apart the buckets are. */
#define SAMPLE_HASH 1

/* Ample for a table of contents with one small entry. */
#define SAMPLE_TOC_SIZE 1024

/* Returns NULL once there is a difference, be it this one or an earlier one. */
static void *
checked_state(EState *executor, void *plan, Size size, const char *name)
{
	PlanState *state = layout_matches_so_far ?
						   ExecInitNode(plan, executor,
										EXEC_FLAG_EXPLAIN_ONLY) :
						   NULL;

	expect(has_size(state, size), name);
	return layout_matches_so_far ? state : NULL;
}

#define expect_state(executor, plan, type) \
	((type *) checked_state(executor, plan, sizeof(type), #type))

static Plan *
empty_input(void)
{
	return &sample_node(Result)->plan;
}

static void *
with_input(void *plan)
{
	outerPlan(plan) = empty_input();
	return plan;
}

static void *
with_two_inputs(void *plan)
{
	innerPlan(plan) = empty_input();
	return with_input(plan);
}

static void *
on_table(void *scan)
{
	((Scan *) scan)->scanrelid = ONLY_TABLE;
	return scan;
}

static void
check_slots(void)
{
	expect(TTSOpsHeapTuple.base_slot_size == sizeof(HeapTupleTableSlot),
		   "HeapTupleTableSlot");
	expect(TTSOpsMinimalTuple.base_slot_size == sizeof(MinimalTupleTableSlot),
		   "MinimalTupleTableSlot");
}

/*
 * It is in a context of its own, which rounds sizes up.  So also have the server
 * set one of its later members, which is next to the last that we read.
 */
static void
check_executor(EState *executor)
{
	const ExprContext *context = MakePerTupleExprContext(executor);

	expect_size(executor, EState);
	expect(executor->es_per_tuple_exprcontext == context, "EState");
}

/* Leaves the executor with a subplan. */
static void
check_common_parts(EState *executor)
{
	SubPlan	  *subplan = sample_node(SubPlan);
	Expr	  *constant = (Expr *) makeBoolConst(true, false);
	PlanState *result = checked_state(executor, empty_input(),
									  sizeof(ResultState), "PlanState");

	executor->es_subplanstates = list_make1(result);
	subplan->plan_id = ONLY_SUBPLAN;
	expect_size(ExecInitSubPlan(subplan, result), SubPlanState);
	expect_size(CreateStandaloneExprContext(), ExprContext);
	expect_size(ExecInitExpr(constant, NULL), ExprState);
	expect_size(ExecInitTableFunctionResult(constant, result->ps_ExprContext,
											result),
				SetExprState);
	expect_size(make_node_instrumentation(0), NodeInstrumentation);
	expect_size(CreateQueryDesc(executor->es_plannedstmt, "", InvalidSnapshot,
								InvalidSnapshot, NULL, NULL, NULL, 0),
				QueryDesc);
}

static void
check_upper_nodes(EState *executor)
{
	Append		*append = sample_node(Append);
	MergeAppend *merge = sample_node(MergeAppend);

	append->appendplans = merge->mergeplans = list_make1(empty_input());
	set_no_pruning(append);
	set_no_pruning(merge);
	expect_state(executor, append, AppendState);
	expect_state(executor, merge, MergeAppendState);
	expect(has_size(binaryheap_allocate(0, NULL, NULL),
					offsetof(binaryheap, bh_nodes)),
		   "binaryheap");
	expect_state(executor, with_input(sample_node(Limit)), LimitState);
	expect_state(executor, with_input(sample_node(Sort)), SortState);
	expect_state(executor, with_input(sample_node(GatherMerge)),
				 GatherMergeState);
	expect_state(executor, with_two_inputs(sample_node(NestLoop)),
				 NestLoopState);
}

static void
check_table_scans(EState *executor)
{
	expect_state(executor, on_table(sample_node(TidScan)), TidScanState);
	expect_state(executor, on_table(sample_node(BitmapIndexScan)),
				 BitmapIndexScanState);
	expect_state(executor, sample_node(BitmapAnd), BitmapAndState);
	expect_state(executor, sample_node(BitmapOr), BitmapOrState);
}

#if BITMAP_SCANS_USE_STREAM

static void
check_bitmap_heap_scan(EState *executor)
{
	expect_state(executor, with_input(on_table(sample_node(BitmapHeapScan))),
				 BitmapHeapScanState);
}

#else

/*
 * On 17 its initialization looks up the tablespace.  So we make the state, and
 * have the server set its last member, as for a parallel worker.
 */
static void
check_bitmap_heap_scan(EState *executor)
{
	BitmapHeapScanState	 *scan = roomy_zeroed(BitmapHeapScanState);
	ParallelWorkerContext worker = {
		.toc = shm_toc_create(0, palloc(SAMPLE_TOC_SIZE), SAMPLE_TOC_SIZE)};
	void *shared = shm_toc_allocate(worker.toc,
									sizeof(ParallelBitmapHeapState));

	scan->ss.ps.plan = &sample_node(BitmapHeapScan)->scan.plan;
	scan->ss.ps.state = executor;
	shm_toc_insert(worker.toc, scan->ss.ps.plan->plan_node_id, shared);

	/* The server asserts that there is an area, but does not use it. */
	executor->es_query_dsa = shared;
	ExecBitmapHeapInitializeWorker(scan, &worker);
	executor->es_query_dsa = NULL;
	expect(scan->pstate == shared, "BitmapHeapScanState");
}

#endif

static void
check_other_scans(EState *executor)
{
	ValuesScan	 *values = sample_node(ValuesScan);
	SubqueryScan *subquery = sample_node(SubqueryScan);

	values->values_lists = list_make1(NIL);
	subquery->subplan = empty_input();
	expect_state(executor, values, ValuesScanState);
	expect_state(executor, subquery, SubqueryScanState);
	expect_state(executor, sample_node(FunctionScan), FunctionScanState);
}

static void
check_with_queries(EState *executor)
{
	RecursiveUnion *recursion = with_two_inputs(sample_node(RecursiveUnion));
	CteScan		   *scan = sample_node(CteScan);
	const RecursiveUnionState *state;

	recursion->wtParam = WORK_TABLE_PARAMETER;
	scan->cteParam = CTE_PARAMETER;
	scan->ctePlanId = ONLY_SUBPLAN;
	executor->es_param_exec_vals = roomy_zeroed(ParamExecData);
	expect_state(executor, scan, CteScanState);
	expect_state(executor, sample_node(WorkTableScan), WorkTableScanState);
	state = expect_state(executor, recursion, RecursiveUnionState);
	expect(executor->es_param_exec_vals[WORK_TABLE_PARAMETER].value ==
			   PointerGetDatum(state),
		   "ParamExecData");
}

static void
check_transition_table(EState *executor)
{
	NamedTuplestoreScan	  *scan = sample_node(NamedTuplestoreScan);
	EphemeralNamedRelation table = roomy_zeroed(EphemeralNamedRelationData);

	scan->enrname = table->md.name = "sample";
	table->md.tupdesc = ExecTypeFromTL(NIL);
	table->reldata = tuplestore_begin_heap(false, false, work_mem);
	executor->es_queryEnv = create_queryEnv();
	register_ENR(executor->es_queryEnv, table);
	expect_state(executor, scan, NamedTuplestoreScanState);
}

static void
check_hash_join(EState *executor)
{
	HashJoin	  *plan = with_input(sample_node(HashJoin));
	HashJoinState *join;
	HashJoinTable  table;
	HashJoinTuple  entry;

	innerPlan(plan) = with_input(sample_node(Hash));
	join = expect_state(executor, plan, HashJoinState);
	expect_size(innerPlanState(join), HashState);
	if (!layout_matches_so_far)
		return;

	table = create_keyless_hash_table((HashState *) innerPlanState(join));
	join->hj_HashTable = table;
	expect(!hash_join_has_table(join), "first state of a Hash Join");
	expect_size(table, HashJoinTableData);
	if (!layout_matches_so_far)
		return;

	ExecHashTableInsert(table, ExecStoreAllNullTuple(join->hj_HashTupleSlot),
						SAMPLE_HASH);
	entry = table->buckets.unshared[SAMPLE_HASH];
	expect(entry && entry->hashvalue == SAMPLE_HASH &&
			   HJTUPLE_MINTUPLE(entry)->t_len ==
				   MAXALIGN(SizeofMinimalTupleHeader),
		   "HashJoinTupleData");
}

static void
check_hashed_aggregate(EState *executor)
{
	Agg			   *plan = with_input(sample_node(Agg));
	const AggState *aggregate;

	plan->aggstrategy = AGG_HASHED;
	plan->numGroups = 1;
	aggregate = expect_state(executor, plan, AggState);
	expect_size(aggregate->perhash, AggStatePerHashData);
}

/*
 * An Agg would pass an injection point as it made its table, and those need
 * shared memory.  So we ask for a table ourselves.
 */
static void
check_table_of_groups(EState *executor)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(ExecTypeFromTL(NIL),
												   &TTSOpsMinimalTuple);
	MemoryContext	tuples = AllocSetContextCreate(CurrentMemoryContext,
												   "prefetch_scan sample",
												   ALLOCSET_SMALL_SIZES);
	TupleHashTable	table = create_keyless_group_table(row, SAMPLE_HASH + 1,
													   tuples,
													   executor->es_query_cxt);
	TupleHashEntry	group;
	bool			is_new;

	expect_size(table, TupleHashTableData);
	expect_size(table->hashtab, tuplehash_hash);
	if (!layout_matches_so_far)
		return;

	group = LookupTupleHashEntryHash(table, ExecStoreAllNullTuple(row), &is_new,
									 SAMPLE_HASH);
	expect(group == &table->hashtab->data[SAMPLE_HASH] &&
			   group->hash == SAMPLE_HASH &&
			   group->status == tuplehash_SH_IN_USE,
		   "TupleHashEntryData");
}

/*
 * MERGE wants a column "ctid" in its input.  A BitmapOr can claim one, because it
 * never looks up its columns' types.
 */
static void
check_merge(EState *executor)
{
	ModifyTable			   *plan = sample_node(ModifyTable);
	MergeAction			   *action = sample_node(MergeAction);
	const ModifyTableState *state;

	outerPlan(plan) = &sample_node(BitmapOr)->plan;
	outerPlan(plan)->targetlist =
		list_make1(makeTargetEntry(NULL, 1, "ctid", true));
	action->matchKind = MERGE_WHEN_MATCHED;
	action->commandType = CMD_NOTHING;
	plan->operation = CMD_MERGE;
	plan->resultRelations = list_make1_int(ONLY_TABLE);
	plan->fdwPrivLists = list_make1(NIL);
	plan->mergeActionLists = list_make1(list_make1(action));
	plan->mergeJoinConditions = list_make1(NULL);

	state = expect_state(executor, plan, ModifyTableState);
	expect_size(state->resultRelInfo, ResultRelInfo);
	expect_size(linitial(
					state->resultRelInfo->ri_MergeActions[MERGE_WHEN_MATCHED]),
				MergeActionState);
}

/* One table without partitions, and one step without keys. */
static PartitionPruneInfo *
sample_pruning(void)
{
	PartitionPruneInfo		*pruning = sample_node(PartitionPruneInfo);
	PartitionedRelPruneInfo *level = sample_node(PartitionedRelPruneInfo);

	level->rtindex = ONLY_TABLE;
	level->exec_pruning_steps = list_make1(sample_node(PartitionPruneStepOp));
	pruning->prune_infos = list_make1(list_make1(level));
	return pruning;
}

/* The server copies pointers from the table's key and descriptor, and follows none. */
static void
check_pruning(EState *executor)
{
	Relation			table = sample_relation(RELKIND_PARTITIONED_TABLE);
	Append			   *plan = sample_node(Append);
	PartitionPruneInfo *pruning = sample_pruning();
	const AppendState  *append;
	const PartitionPruneContext *context;

	if (!layout_matches_so_far)
		return;
	table->rd_partkey = roomy_zeroed(PartitionKeyData);
	table->rd_partkey->partcollation = palloc0_object(Oid);
	table->rd_partdesc = roomy_zeroed(PartitionDescData);
	table->rd_partdesc->boundinfo = palloc0(1);
	executor->es_relations[ONLY_TABLE - 1] = table;
	plan->appendplans = list_make1(empty_input());
	set_append_pruning(executor, plan, pruning);

	append = expect_state(executor, plan, AppendState);
	expect(has_size(append->as_prune_state,
					offsetof(PartitionPruneState, partprunedata) +
						sizeof(PartitionPruningData *)),
		   "PartitionPruneState");
	expect(has_size(append->as_prune_state->partprunedata[0],
					offsetof(PartitionPruningData, partrelprunedata) +
						sizeof(PartitionedRelPruningData)),
		   "PartitionedRelPruningData");
	if (!layout_matches_so_far)
		return;

	context = &append->as_prune_state->partprunedata[0]
				   ->partrelprunedata[0]
				   .exec_context;
	expect(context->partcollation == table->rd_partkey->partcollation,
		   "PartitionKeyData");
	expect(context->boundinfo == table->rd_partdesc->boundinfo,
		   "PartitionDescData");
}

/* Touching new memory is much of the cost, so let the next nodes reuse theirs. */
static void
free_expression_contexts(EState *executor)
{
	while (executor->es_exprcontexts != NIL)
		FreeExprContext(linitial(executor->es_exprcontexts), true);
}

/* Each may rely on those before it.  The last replaces the table. */
static void (*const checks[])(EState *) = {
	check_common_parts,		check_upper_nodes, check_table_scans,
	check_bitmap_heap_scan, check_other_scans, check_with_queries,
	check_transition_table, check_hash_join,   check_hashed_aggregate,
	check_table_of_groups,	check_merge,	   check_pruning,
};

void
executor_layout_check(void)
{
	EState		  *executor = CreateExecutorState();
	RangeTblEntry *entry = sample_node(RangeTblEntry);

	check_slots();
	check_executor(executor);
	if (!layout_matches_so_far)
		return;

	init_range_table_of_one(executor, entry);
	executor->es_relations[ONLY_TABLE - 1] = sample_relation(RELKIND_RELATION);
	executor->es_plannedstmt = sample_node(PlannedStmt);
	executor->es_snapshot = roomy_zeroed(SnapshotData);
	executor->es_snapshot->snapshot_type = SNAPSHOT_MVCC;

	for (size_t i = 0; i < lengthof(checks) && layout_matches_so_far; i++)
	{
		checks[i](executor);
		free_expression_contexts(executor);
	}

	/* This releases the partitioned table. */
	FreeExecutorState(executor);
}
