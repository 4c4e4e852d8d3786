/*
 * join_keys.c
 *	  The PrefetchJoinKeys node.
 *
 * It hands on its input's rows, unchanged and in order.  When the work done for
 * one of them has to wait for the device, it starts to fetch rows early and to
 * have the pages read that their keys lead to.  It stops again when its probes
 * no longer find anything to read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "query/demand.h"
#include "query/explain.h"
#include "scan/index_scan.h"
#include "rows/join_keys.h"
#include "rows/row_buffer.h"
#include "query/run.h"
#include "query/worker_counters.h"
#include "settings.h"

/* Patience is counted in probes.  A read earns one for each 8 us that it saves. */
#define INITIAL_PATIENCE 32
#define MAX_PATIENCE 4096
#define WAIT_US_PER_PROBE 8

#define MAX_BACKOFF 1024

/* Rows that may be fetched on speculation, beyond as many as were used. */
#define FREE_ROWS 4

typedef struct JoinKeysNode
{
	CountingNode base;
	List		*subplan_ids;
	const char	*obstacle;	 /* why it will never look ahead */
	const char	*limitation; /* why it does not as far as it might */

	/* Watching. */
	ReadPolicy *policy; /* NULL until the first miss */
	int64	   reads_seen;
	int64	   rows; /* handed on in this execution */
	int		   misses_to_ignore;
	int		   backoff;

	/* Looking ahead. */
	bool			buffering;
	bool			counted;
	List		   *path;
	JoinTargets		targets;
	PullRisk		risk;
	RowBuffer	   *buffer;
	TupleTableSlot *buffered_slot;
	ItemPointerData tid; /* of the latest buffered row */
	int64			patience;
	uint64			device_reads_seen;
	uint64			probes_seen;
} JoinKeysNode;

#define PLAN_STATE(node) (&(node)->base.css.ss.ps)

int
join_keys_buffered_rows(const PlanState *state)
{
	const JoinKeysNode *node = (const JoinKeysNode *) state;

	return node->buffer ? row_buffer_count(node->buffer) : 0;
}

static void
release_pins(void *node)
{
	key_probes_release_pins(&((JoinKeysNode *) node)->buffer->probes);
}

static void
assess_risk(JoinKeysNode *node)
{
	PlanState	*state = PLAN_STATE(node);
	PlannedStmt *statement = state->state->es_plannedstmt;

	node->risk = pull_risk(statement, outerPlan(state->plan));
	if (node->risk == PULL_HAS_EFFECTS)
		node->obstacle =
			"the input has volatile functions, row locks, writes or unknown nodes";
	else if (node->risk == PULL_MAY_FAIL && statement_has_effects(statement))
		node->obstacle =
			"the input may raise an error, and the statement has side effects";
}

static void
find_targets(JoinKeysNode *node)
{
	PlanState *state = PLAN_STATE(node);

	join_targets_init(&node->targets, state->state);
	if (node->subplan_ids == NIL)
		join_targets_add_join(&node->targets,
							  lsecond_node(NestLoopState, node->path),
							  !statement_has_effects(
								  state->state->es_plannedstmt));
	foreach_node(SubPlanState, subplan, state->subPlan)
	{
		if (list_member_int(node->subplan_ids, subplan->subplan->plan_id))
			join_targets_add_subplan(&node->targets, subplan);
	}
	if (node->targets.first_index == NULL)
		node->obstacle = "the keys cannot safely be worked out early";
	node->risk = Max(node->risk, node->targets.risk);
}

/* All analysis is put off until here, so cached joins never pay for it. */
static void
prepare_to_buffer(JoinKeysNode *node)
{
	PlanState	 *state = PLAN_STATE(node);
	PlanState	 *input = outerPlanState(state);
	MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);

	node->path = run_path_to(state->state, state->plan->plan_node_id);
	if (node->path == NIL)
		node->obstacle = "it runs after the main query has ended";
	if (node->obstacle == NULL)
		assess_risk(node);
	if (node->obstacle == NULL)
		find_targets(node);
	if (node->obstacle == NULL)
	{
		node->buffer = row_buffer_create(input, &node->targets, node->policy,
										 &node->base.counters);
		if (node->base.css.ss.ss_currentRelation)
			node->buffer->source_row = ((ScanState *) input)->ss_ScanTupleSlot;
		node->buffered_slot =
			ExecInitExtraTupleSlot(state->state, ExecGetResultType(input),
								   ExecGetResultSlotOps(input, NULL));
		run_listen(state->state, NULL, release_pins, node);
	}
	MemoryContextSwitchTo(caller);
}

/* Reading such a parameter would run its InitPlan. */
static bool
any_is_unevaluated(const EState *estate, const Bitmapset *params)
{
	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
	{
		if (estate->es_param_exec_vals[id].execPlan != NULL)
			return true;
	}
	return false;
}

/*
 * How many rows may be buffered now?  *final is set if a LIMIT is likely to end
 * the query with those.
 */
static int64
current_reach(JoinKeysNode *node, bool *final)
{
	PlanState *state = PLAN_STATE(node);
	Demand	   demand;
	int64	   guess;

	*final = false;
	if (!read_policy_looks_ahead(node->policy) ||
		(node->patience <= 0 && !prefetch_scan_force_lookahead) ||
		any_is_unevaluated(state->state, outerPlan(state->plan)->extParam) ||
		any_is_unevaluated(state->state, node->targets.live_params))
		return 0;

	/* Under a LIMIT, only rows that came to nothing suggest that more are needed. */
	demand = demand_for(node->path);
	node->buffer->probes.is_drained = demand.rows == PG_INT64_MAX;
	guess = demand.limit ? node->rows - demand.limit->position :
						   node->rows + FREE_ROWS;
	if (demand.ceiling && limit_rows_left(demand.ceiling) < guess)
		guess = Min(guess, limit_rows_left(demand.ceiling) +
							   Max(node->rows - demand.ceiling->position, 0));
	if (node->risk == PULL_MAY_FAIL && guess > demand.rows)
	{
		node->limitation = "rows that may not be needed could raise an error";
		guess = 0;
	}
	*final = demand.limit != NULL && demand.rows >= guess;
	return Max(demand.rows, guess);
}

static void
update_patience(JoinKeysNode *node)
{
	int64 saved = read_policy_saved_us(node->policy) / WAIT_US_PER_PROBE;
	int64 reads = saved - (int64) node->device_reads_seen;

	node->patience +=
		reads - (int64) (node->base.counters.rows_buffered - node->probes_seen);
	node->patience = Min(node->patience, MAX_PATIENCE);
	node->device_reads_seen = saved;
	node->probes_seen = node->base.counters.rows_buffered;
	if (reads > 0)
		node->backoff = 0;
}

/* Returns NULL at the end, or when it has gone back to watching. */
static pg_noinline TupleTableSlot *
next_buffered(JoinKeysNode *node)
{
	const BufferedRow *row;
	int64			   reach;
	bool			   final;

	update_patience(node);
	reach = current_reach(node, &final);
	if (!prefetch_scan_force_lookahead)
		reach = Min(reach,
					row_buffer_count(node->buffer) + Max(node->patience, 0));

	ExecClearTuple(node->buffered_slot);
	row = row_buffer_next(node->buffer, reach, final);
	if (row == NULL)
	{
		/* The misses that started this may have been someone else's. */
		node->buffering = node->buffer->input_ended;
		node->misses_to_ignore = node->backoff;

		/* Keys too dense to repay their probes are best left to the kernel. */
		if (node->patience <= 0 && node->base.counters.heap.sequential > 0)
			node->misses_to_ignore = MAX_BACKOFF;
		return NULL;
	}

	if (!node->counted)
		node->base.counters.lookahead_scans++;
	node->counted = true;
	node->tid = row->tid;
	ExecForceStoreMinimalTuple(row->tuple, node->buffered_slot, false);
	return node->buffered_slot;
}

static pg_noinline void
consider_buffering(JoinKeysNode *node)
{
	if (node->obstacle)
		return;
	if (node->policy == NULL)
		node->policy = read_policy_create(NULL);
	if (!prefetch_scan_force_lookahead)
	{
		if (node->misses_to_ignore-- > 0)
			return;
		node->misses_to_ignore = 0;
		read_policy_note_miss(node->policy);
		if (!read_policy_looks_ahead(node->policy))
			return;
	}
	if (node->buffer == NULL)
		prepare_to_buffer(node);
	node->buffering = node->buffer != NULL;
	node->patience = INITIAL_PATIENCE;
	node->backoff = Min(2 * node->backoff + 1, MAX_BACKOFF);
}

static inline TupleTableSlot *
next_input(JoinKeysNode *node)
{
	TupleTableSlot *slot = NULL;

	if (unlikely(node->rows == 0))
		node->base.counters.scans++;
	if (unlikely((pgBufferUsage.shared_blks_read != node->reads_seen &&
				  node->rows > 0) ||
				 prefetch_scan_force_lookahead) &&
		!node->buffering)
		consider_buffering(node);

	if (unlikely(node->buffering))
		slot = next_buffered(node);
	if (likely(!node->buffering))
		slot = ExecProcNode(outerPlanState(node));
	node->rows++;
	node->reads_seen = pgBufferUsage.shared_blks_read;
	return slot;
}

static TupleTableSlot *
exec_under_join(PlanState *state)
{
	return next_input((JoinKeysNode *) state);
}

/* Our expressions were compiled for a virtual slot. */
static pg_noinline TupleTableSlot *
as_virtual(TupleTableSlot *row, TupleTableSlot *slot)
{
	int columns = slot->tts_tupleDescriptor->natts;

	slot_getsomeattrs(row, columns);
	ExecClearTuple(slot);
	memcpy(slot->tts_values, row->tts_values, sizeof(Datum) * columns);
	memcpy(slot->tts_isnull, row->tts_isnull, sizeof(bool) * columns);
	return ExecStoreVirtualTuple(slot);
}

static inline TupleTableSlot *
next_scan_row(ScanState *state)
{
	JoinKeysNode   *node = (JoinKeysNode *) state;
	TupleTableSlot *slot = state->ss_ScanTupleSlot;
	TupleTableSlot *row = next_input(node);

	if (TupIsNull(row))
		return ExecClearTuple(slot);
	if (!TTS_IS_VIRTUAL(row))
		row = as_virtual(row, slot);

	/* WHERE CURRENT OF looks no further than this node's scan slot. */
	if (state->ss_currentRelation)
	{
		if (TTS_EMPTY(slot))
			ExecStoreAllNullTuple(slot);
		slot->tts_tableOid = RelationGetRelid(state->ss_currentRelation);
		slot->tts_tid = node->buffering ? node->tid :
										  ((ScanState *) outerPlanState(state))
											  ->ss_ScanTupleSlot->tts_tid;
	}
	return row;
}

/* The planner keeps this form out of statements that EvalPlanQual may recheck. */
static TupleTableSlot *
exec_with_subqueries(PlanState *state)
{
	return exec_scan((ScanState *) state, next_scan_row, NULL);
}

static const char *
obstacle_from_the_start(const EState *estate, int flags)
{
	if (!prefetch_scan_enabled)
		return "prefetch_scan.enabled is off";
	if (estate->es_epq_active || !IsMVCCSnapshot(estate->es_snapshot))
		return "the snapshot is not an MVCC snapshot";
	if (IsolationIsSerializable())
		return "SERIALIZABLE rules out fetching rows early";
	if (flags & EXEC_FLAG_BACKWARD)
		return "the cursor may go backward";
	return NULL;
}

static void
begin_watching(JoinKeysNode *node, PlanState *input, int flags)
{
	outerPlanState(node) = input;
	node->subplan_ids = ((CustomScan *) PLAN_STATE(node)->plan)->custom_private;
	node->obstacle = obstacle_from_the_start(input->state, flags);
	worker_counters_begin(&node->base);
}

static void
begin_with_subqueries(CustomScanState *css, EState *estate, int flags)
{
	PlanState *input = ExecInitNode(outerPlan(css->ss.ps.plan), estate, flags);

	begin_watching((JoinKeysNode *) css, input, flags);
	css->ss.ps.ExecProcNode = exec_with_subqueries;
	if (IsA(input, SeqScanState) || IsA(input, BitmapHeapScanState) ||
		is_prefetch_index_scan(input->plan))
		css->ss.ss_currentRelation = ((ScanState *) input)->ss_currentRelation;
}

static void
rescan(CustomScanState *css)
{
	JoinKeysNode *node = (JoinKeysNode *) css;

	if (node->buffer)
		row_buffer_clear(node->buffer);
	node->rows = 0;
	node->counted = false;
	if (css->ss.ss_ScanTupleSlot)
		ExecClearTuple(css->ss.ss_ScanTupleSlot);
	if (outerPlanState(css)->chgParam == NULL)
		ExecReScan(outerPlanState(css));
}

static void
end_node(CustomScanState *css)
{
	JoinKeysNode *node = (JoinKeysNode *) css;

	if (node->buffer)
		row_buffer_clear(node->buffer);
	ExecEndNode(outerPlanState(css));
	worker_counters_end(&node->base);
}

static void
explain(CustomScanState *css, List *ancestors, ExplainState *es)
{
	JoinKeysNode *node = (JoinKeysNode *) css;
	Counters	  total = worker_counters_total(&node->base);

	if (es->verbose && node->obstacle == NULL)
		assess_risk(node);
	explain_join_keys(&total, es);
	explain_lookahead(&total, NULL,
					  node->obstacle ? node->obstacle : node->limitation, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "PrefetchJoinKeys",
	.BeginCustomScan = begin_with_subqueries,
	.EndCustomScan = end_node,
	.ReScanCustomScan = rescan,
	.EstimateDSMCustomScan = worker_counters_size,
	.InitializeDSMCustomScan = worker_counters_share,
	.InitializeWorkerCustomScan = worker_counters_attach,
	.ExplainCustomScan = explain,
};

static Node *
create_state(CustomScan *plan)
{
	JoinKeysNode *node = (JoinKeysNode *) newNode(sizeof(JoinKeysNode),
												  T_CustomScanState);

	node->base.css.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods join_keys_methods = {"PrefetchJoinKeys", create_state};

/* The node has its input's estimates and parameters, and so far nothing to do. */
CustomScan *
join_keys_plan(Plan *input, int id)
{
	CustomScan *node = makeNode(CustomScan);
	Plan	   *plan = &node->scan.plan;

	plan->startup_cost = input->startup_cost;
	plan->total_cost = input->total_cost;
	plan->plan_rows = input->plan_rows;
	plan->plan_width = input->plan_width;
	plan->parallel_safe = input->parallel_safe;
	plan->extParam = input->extParam;
	plan->allParam = input->allParam;
	plan->plan_node_id = id;
	outerPlan(plan) = input;
	node->methods = &join_keys_methods;
	return node;
}

/* Does for a node under a join what ExecInitNode() would, less what it never uses. */
PlanState *
join_keys_above(PlanState *input, CustomScan *plan)
{
	PlanState *state = (PlanState *) create_state(plan);

	state->plan = &plan->scan.plan;
	state->state = input->state;
	state->resultops = ExecGetResultSlotOps(input, &state->resultopsfixed);
	state->resultopsset = true;
	state->ps_ResultTupleDesc = ExecGetResultType(input);
	if (state->state->es_instrument)
		state->instrument =
			make_node_instrumentation(state->state->es_instrument);
	ExecSetExecProcNode(state, exec_under_join);
	begin_watching((JoinKeysNode *) state, input, 0);
	return state;
}

void
join_keys_init(void)
{
	RegisterCustomScanMethods(&join_keys_methods);
}
