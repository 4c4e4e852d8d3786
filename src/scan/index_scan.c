/*
 * index_scan.c
 *	  The PrefetchIndexScan and PrefetchIndexOnlyScan nodes.
 *
 * They do what the executor expects of an index scan: keys, rechecks, rescans,
 * marks and parallel set-up.  The rows come from a RowSource.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc_d.h"
#include "executor/nodeIndexscan.h"
#include "storage/predicate.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/heap_pin.h"
#include "query/demand.h"
#include "query/effects.h"
#include "query/explain.h"
#include "scan/index_columns.h"
#include "scan/index_scan.h"
#include "scan/reorder.h"
#include "scan/row_source.h"
#include "settings.h"

typedef struct ScanNode
{
	CustomScanState			 css;
	NodeHints				 hints;
	IndexPlan				 plan;
	RowSource				 source; /* its scan is NULL until needed */
	Relation				 index;
	IndexScanInstrumentation searches;
	bool					 running; /* has this execution been counted? */

	ScanKey				 keys;
	int					 key_count;
	ScanKey				 ordering_keys;
	int					 ordering_count;
	IndexRuntimeKeyInfo *runtime_keys;
	int					 runtime_key_count;
	ExprContext			*runtime_context;
	bool				 keys_ready;

	ExprState	*recheck;
	Reorder		*reorder;
	Bitmapset	*name_columns; /* that the index stores as C strings */
	ScanListener listener;

	LimitState *limit;
	bool		sought_limit;

} ScanNode;

#define SCAN_STATE(node) (&(node)->css.ss)

static int64
rows_wanted(void *argument)
{
	ScanNode  *node = argument;
	PlanState *state = &SCAN_STATE(node)->ps;
	EState	  *estate = state->state;
	int number = intVal(list_nth(((CustomScan *) state->plan)->custom_private,
								 PRIVATE_LIMIT_NUMBER));

	/* A worker's part of the plan does not include the Limit. */
	if (!node->sought_limit && number >= 0)
		node->limit = (LimitState *) query_find_node(estate, number);
	node->sought_limit = true;

	if (node->limit == NULL || !ScanDirectionIsForward(estate->es_direction))
		return PG_INT64_MAX;
	return Max(limit_rows_left(node->limit) -
				   (node->reorder ? reorder_waiting_rows(node->reorder) : 0),
			   1);
}

static int64
rows_certain(void *argument)
{
	ScanNode  *node = argument;
	PlanState *state = &SCAN_STATE(node)->ps;
	int64	   rows = demand_on_node(state).rows;

	if (!ScanDirectionIsForward(state->state->es_direction))
		return 0;
	return node->reorder && rows != ALL_ROWS ?
			   Max(rows - reorder_waiting_rows(node->reorder), 0) :
			   rows;
}

/*
 * No snapshot hides a new entry from the search itself.  It changes which rows
 * the next batch of an HNSW or IVFFlat scan finds, and the order of ties in GiST
 * and SP-GiST.  So an entry that stock takes after a write of this backend's
 * must not be pulled before it.  Anything may be written between two FETCHes.
 */
static int64
rows_before_write(void *argument)
{
	ScanNode *node = argument;
	EState	 *estate = SCAN_STATE(node)->ps.state;

	if (statement_may_write(estate))
	{
		node->hints.limitation =
			"the statement may write to the index that it searches";
		return 1;
	}
	if (query_state_of(estate)->rows_requested > 0)
	{
		int64 in_this_fetch = rows_certain(node);

		return Max(in_this_fetch, 1);
	}
	return PG_INT64_MAX;
}

static void
note_lookahead(void *argument)
{
	row_source_count_lookahead(&((ScanNode *) argument)->source);
}

static const RowSourceOwner row_source_owner = {rows_wanted, rows_certain,
												rows_before_write};
static const SearchOwner	search_owner = {rows_wanted, rows_certain,
											note_lookahead};

static ScanNode *
owner_of(NodeHints *hints)
{
	return (ScanNode *) hints->node;
}

static void
release_pins(NodeHints *hints)
{
	row_source_release_pins(&owner_of(hints)->source);
	search_hints_release_pins(&owner_of(hints)->source.search_hints);
}

static void
count_searches(NodeHints *hints)
{
	hints->counters.index_searches = owner_of(hints)->searches.nsearches;
}

static const HintMethods hint_methods = {.release_pins = release_pins,
										 .end = count_searches};

static void
choose_tid_source(ScanNode *node, EState *estate, int flags)
{
	RowSource *source = &node->source;
	bool	   by_distance = node->plan.ordering_keys != NIL;

	source->tids = TIDS_UNAVAILABLE;
	if (!prefetch_scan_enabled)
		node->hints.limitation = "prefetch_scan.enabled is off";
	else if (estate->es_epq_active || !IsMVCCSnapshot(estate->es_snapshot))
		node->hints.limitation = "the snapshot is not an MVCC snapshot";
	else if (source->am == NULL)
		node->hints.limitation =
			"the index's access method is not known to be safe";
	else if (source->am->peek == NULL || by_distance)
	{
		/* Reading index pages early would take predicate locks that stock does not. */
		if (source->am->takes_predicate_locks && IsolationIsSerializable())
			node->hints.limitation =
				"SERIALIZABLE rules out look-ahead in distance order";
		else
			source->tids = TIDS_PULLED;
	}
	else if (source->am->leaves && !IsolationIsSerializable() &&
			 !(flags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)))
		source->tids = TIDS_FROM_LEAVES;
	else
	{
		source->tids = TIDS_PEEKED;
		if (source->am->leaves == NULL)
			node->hints.limitation =
				"one index page at a time, for this kind of index";
		else if (IsolationIsSerializable())
			node->hints.limitation =
				"one index page at a time, under SERIALIZABLE";
		else
			node->hints.limitation =
				"one index page at a time, since the scan may have to go back";
	}
}

static void
restart_index_scan(ScanNode *node)
{
	index_rescan(node->source.scan, node->keys, node->key_count,
				 node->ordering_keys, node->ordering_count);
}

static void
open_index_scan(ScanNode *node, ParallelIndexScanDesc shared)
{
	ScanState *state = SCAN_STATE(node);
	Relation   heap = state->ss_currentRelation;
	RowSource *source = &node->source;

	if (shared)
		source->scan = begin_parallel_index_scan(heap, node->index,
												 &node->searches,
												 node->key_count,
												 node->ordering_count, shared);
	else
		source->scan = begin_index_scan(heap, node->index,
										state->ps.state->es_snapshot,
										&node->searches, node->key_count,
										node->ordering_count);
	describe_heap_use(source->scan, state);
	source->scan->xs_want_itup = node->plan.index_only;
	source->instrument = state->ps.instrument;
	row_source_init(source);
	source->search_hints = (SearchHints){NULL, source->scan, source->counters,
										 &search_owner, node};
	if (source->tids != TIDS_UNAVAILABLE)
		source->search_hints.ops = source->am->search_hints;
	if (node->keys_ready)
		restart_index_scan(node);
}

static bool
passes_recheck(ScanState *state, TupleTableSlot *slot)
{
	state->ps.ps_ExprContext->ecxt_scantuple = slot;
	return ExecQualAndReset(((ScanNode *) state)->recheck,
							state->ps.ps_ExprContext);
}

static inline void
begin_execution(ScanNode *node)
{
	if (unlikely(node->source.scan == NULL))
		open_index_scan(node, NULL);
	node->hints.counters.scans++;
	node->running = true;
	search_hints_begin(&node->source.search_hints);
}

/* Puts the next row that meets the index conditions in the scan slot. */
static pg_attribute_always_inline IndexScanDesc
next_match(ScanNode *node, bool index_only)
{
	ScanState	 *state = SCAN_STATE(node);
	ScanDirection direction =
		ScanDirectionCombine(state->ps.state->es_direction,
							 node->plan.direction);
	IndexScanDesc report;

	if (unlikely(!node->running))
		begin_execution(node);
	while ((report = row_source_next(&node->source, direction, index_only)) !=
		   NULL)
	{
		if (index_only)
			index_columns_store(state, node->name_columns, report);
		if (likely(!report->xs_recheck) ||
			passes_recheck(state, state->ss_ScanTupleSlot))
			break;
		InstrCountFiltered2(state, 1);

		CHECK_FOR_INTERRUPTS();
	}
	return report;
}

static IndexScanDesc
next_heap_match(ScanState *state)
{
	return next_match((ScanNode *) state, false);
}

static pg_attribute_always_inline TupleTableSlot *
next_heap_row(ScanState *state)
{
	ScanNode	   *node = (ScanNode *) state;
	TupleTableSlot *row = state->ss_ScanTupleSlot;

	if (node->reorder)
		row = reorder_next(node->reorder, next_heap_match);
	else if (!next_match(node, false))
		return ExecClearTuple(row);

	scan_listener_notify(&node->listener, false);
	return row;
}

static pg_attribute_always_inline TupleTableSlot *
next_index_row(ScanState *state)
{
	ScanNode	 *node = (ScanNode *) state;
	IndexScanDesc report = next_match(node, true);

	if (report == NULL)
		return ExecClearTuple(state->ss_ScanTupleSlot);
	if (node->ordering_count > 0 && report->xs_recheckorderby)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "lossy distance functions are not supported in index-only scans")));

	/* Fetching the heap row would have taken a predicate lock. */
	if (unlikely(node->source.serializable) && node->source.skipped_heap)
		PredicateLockPage(report->heapRelation,
						  ItemPointerGetBlockNumber(&report->xs_heaptid),
						  state->ps.state->es_snapshot);

	scan_listener_notify(&node->listener, false);
	return state->ss_ScanTupleSlot;
}

static TupleTableSlot *
exec_plain_scan(PlanState *state)
{
	hints_note_activity(&((ScanNode *) state)->hints);
	if (unlikely(!((ScanNode *) state)->keys_ready))
		ExecReScan(state);
	return exec_scan((ScanState *) state, next_heap_row, passes_recheck);
}

static TupleTableSlot *
exec_index_only_scan(PlanState *state)
{
	hints_note_activity(&((ScanNode *) state)->hints);
	if (unlikely(!((ScanNode *) state)->keys_ready))
		ExecReScan(state);
	return exec_scan((ScanState *) state, next_index_row, passes_recheck);
}

/*
 * A B-tree never asks for a recheck, and not compiling one pays for our own
 * start-up.  But compiling also checks the right to call each function.
 */
static bool
compiles_silently(const List *conditions)
{
	if (object_access_hook)
		return false;
	foreach_ptr(OpExpr, condition, conditions)
	{
		Node *column = IsA(condition, OpExpr) ? linitial(condition->args) :
												NULL;

		if (column && IsA(column, RelabelType))
			column = (Node *) ((RelabelType *) column)->arg;
		if (column == NULL || !IsA(column, Var) ||
			object_aclcheck(ProcedureRelationId, condition->opfuncid,
							GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
			return false;
	}
	return true;
}

static void
begin_scan(CustomScanState *css, EState *estate, int flags)
{
	ScanNode  *node = (ScanNode *) css;
	PlanState *state = &css->ss.ps;
	Index	   relation = ((Scan *) state->plan)->scanrelid;

	hints_register(&node->hints, state, &hint_methods);
	node->index = index_open(node->plan.index,
							 exec_rt_fetch(relation, estate)->rellockmode);
	node->source.am = index_am_of(node->index);
	node->source.counters = &node->hints.counters;
	node->source.methods = &row_source_owner;
	node->source.owner = node;
	node->source.heap_slot = css->ss.ss_ScanTupleSlot;
	choose_tid_source(node, estate, flags);

	/* Called directly, they save a level for each row. */
	state->ExecProcNode = node->plan.index_only ? exec_index_only_scan :
												  exec_plain_scan;

	if (node->source.am == NULL || !node->source.am->never_rechecks ||
		estate->es_epq_active || (flags & EXEC_FLAG_EXPLAIN_ONLY) ||
		!compiles_silently(node->plan.recheck))
		node->recheck = ExecInitQual(node->plan.recheck, state);
	if (node->plan.orderings != NIL)
		node->reorder = reorder_create(&css->ss, &node->plan);
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	ExecIndexBuildScanKeys(state, node->index, node->plan.keys, false,
						   &node->keys, &node->key_count, &node->runtime_keys,
						   &node->runtime_key_count, NULL, NULL);
	if (node->plan.ordering_keys != NIL)
		ExecIndexBuildScanKeys(state, node->index, node->plan.ordering_keys,
							   true, &node->ordering_keys,
							   &node->ordering_count, &node->runtime_keys,
							   &node->runtime_key_count, NULL, NULL);
	node->keys_ready = node->runtime_key_count == 0;
	if (!node->keys_ready)
		node->runtime_context = CreateExprContext(estate);
	if (node->plan.index_only)
	{
		node->source.heap_slot = table_slot_create(css->ss.ss_currentRelation,
												   &estate->es_tupleTable);
		node->name_columns = index_columns_holding_names(node->index);
	}
}

static void
rescan(CustomScanState *css)
{
	ScanNode *node = (ScanNode *) css;

	if (node->running)
		row_source_before_rescan(&node->source);
	node->running = false;
	if (node->runtime_key_count > 0)
	{
		ResetExprContext(node->runtime_context);
		ExecIndexEvalRuntimeKeys(node->runtime_context, node->runtime_keys,
								 node->runtime_key_count);
	}
	node->keys_ready = true;
	if (node->reorder)
		reorder_reset(node->reorder);
	if (node->source.scan)
		restart_index_scan(node);

	/* A scan that has run to its end has no row to forget. */
	if (css->ss.ps.state->es_epq_active || !TTS_EMPTY(css->ss.ss_ScanTupleSlot))
		ExecScanReScan(&css->ss);
}

static void
end_scan(CustomScanState *css)
{
	ScanNode *node = (ScanNode *) css;

	if (node->source.scan)
	{
		row_source_end(&node->source);
		search_hints_release_pins(&node->source.search_hints);
		index_endscan(node->source.scan);
	}
	if (node->index)
		index_close(node->index, NoLock);
}

/* In a recheck, EvalPlanQual supplies the one row, and the index is not used. */
static bool
is_supplied_with_row(const ScanNode *node)
{
	const EPQState *recheck = SCAN_STATE(node)->ps.state->es_epq_active;
	Index			position = ((Scan *) node->css.ss.ps.plan)->scanrelid - 1;

	return recheck && (recheck->relsubs_slot[position] ||
					   recheck->relsubs_rowmark[position]);
}

static void
mark_position(CustomScanState *css)
{
	ScanNode *node = (ScanNode *) css;

	if (!is_supplied_with_row(node))
		index_markpos(node->source.scan);
}

static void
restore_position(CustomScanState *css)
{
	ScanNode *node = (ScanNode *) css;

	if (is_supplied_with_row(node))
		return;
	row_source_before_restore(&node->source);
	index_restrpos(node->source.scan);

	/* An index-only row points into the scan's copy of a leaf, which has just changed. */
	if (node->plan.index_only)
		ExecClearTuple(css->ss.ss_ScanTupleSlot);
}

static Size
estimate_shared(CustomScanState *css, ParallelContext *parallel)
{
	ScanNode *node = (ScanNode *) css;

	return parallel_index_scan_size(node->index, node->key_count,
									node->ordering_count,
									css->ss.ps.state->es_snapshot);
}

static void
initialize_shared(CustomScanState *css, ParallelContext *parallel, void *shared)
{
	ScanNode *node = (ScanNode *) css;

	init_parallel_index_scan(css->ss.ss_currentRelation, node->index,
							 css->ss.ps.state->es_snapshot, shared);
	open_index_scan(node, shared);
}

static void
reinitialize_shared(CustomScanState *css, ParallelContext *parallel,
					void *shared)
{
	index_parallelrescan(((ScanNode *) css)->source.scan);
}

static void
attach_worker(CustomScanState *css, shm_toc *toc, void *shared)
{
	open_index_scan((ScanNode *) css, shared);
}

static void
explain(CustomScanState *css, List *ancestors, ExplainState *es)
{
	ScanNode   *node = (ScanNode *) css;
	HintSummary summary;

	count_searches(&node->hints);
	summary = hints_summary(&css->ss.ps, false, es->verbose);
	explain_index_plan(&css->ss.ps, &node->plan, &summary.counters, ancestors,
					   es);
	explain_node_lookahead(&css->ss.ps, css->ss.ss_currentRelation, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "PrefetchIndexScan",
	.BeginCustomScan = begin_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.MarkPosCustomScan = mark_position,
	.RestrPosCustomScan = restore_position,
	.EstimateDSMCustomScan = estimate_shared,
	.InitializeDSMCustomScan = initialize_shared,
	.ReInitializeDSMCustomScan = reinitialize_shared,
	.InitializeWorkerCustomScan = attach_worker,
	.ExplainCustomScan = explain,
};

static Node *
create_state(CustomScan *plan)
{
	ScanNode *node = (ScanNode *) newNode(sizeof(ScanNode), T_CustomScanState);

	index_plan_describe(&plan->scan.plan, &node->plan);
	node->css.methods = &exec_methods;
	node->css.slotOps = node->plan.index_only ? &TTSOpsVirtual :
												&TTSOpsBufferHeapTuple;
	return (Node *) node;
}

/* It is told of each row, before the filter sees it. */
void
index_scan_set_listener(PlanState *state, ScanListener listener)
{
	Assert(is_prefetch_index_scan(state->plan));
	((ScanNode *) state)->listener = listener;
}

/* The entries that it has consumed, in all of its runs. */
int64
index_scan_position(const PlanState *state)
{
	return (int64) ((const ScanNode *) state)->hints.counters.entries;
}

/* Returns false unless the entry so many places further on is at hand. */
bool
index_scan_peek(PlanState *state, int64 distance, ComingEntry *entry)
{
	ScanNode *node = (ScanNode *) state;

	return node->running && row_source_peek(&node->source, node->plan.direction,
											distance, entry);
}

void
index_scan_init(void)
{
	prefetch_index_scan_methods.CreateCustomScanState = create_state;
	prefetch_index_only_scan_methods.CreateCustomScanState = create_state;
	RegisterCustomScanMethods(&prefetch_index_scan_methods);
	RegisterCustomScanMethods(&prefetch_index_only_scan_methods);
}
