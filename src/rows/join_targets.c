/*
 * join_targets.c
 *	  Works out which B-tree searches an outer row is going to cause.
 *
 * The keys come from the inner plan's own expressions, but are evaluated with
 * private parameters into private scan keys, so the running join sees nothing.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "executor/nodeIndexscan.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "query/index_plan.h"
#include "rows/join_keys.h"
#include "rows/join_targets.h"

/* For a scan that stops at the first row that passes a test. */
#define FEW_MATCHES 4

/* A B-tree scan, or an Append with a step, or NULL, for each of its children. */
typedef struct Step
{
	ProbeTarget			 target;
	IndexRuntimeKeyInfo *runtime_keys;
	int					 runtime_key_count;

	List				*children;
	PartitionPruneState *pruning;
} Step;

/* A join's inner side or a subplan, and how a row sets its parameters. */
typedef struct Consumer
{
	List *param_ids;
	List *param_values;
	Step *step;
} Consumer;

/* What is known of a node from those above it. */
typedef struct Usage
{
	const Bitmapset *available; /* parameters that are set from outside */
	Bitmapset		*from_row;
	int				 max_rows;
	bool			 filtered;
	PullRisk		 tolerated;
} Usage;

static Step *find_step(JoinTargets *targets, PlanState *node, Usage usage);

static bool
collect_params(Node *node, Bitmapset **params)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*params = bms_add_member(*params, ((Param *) node)->paramid);
	return expression_tree_walker(node, collect_params, params);
}

/* Can the expressions be evaluated early, and do they depend on the row? */
static bool
admit_expressions(JoinTargets *targets, List *expressions, const Usage *usage)
{
	PullRisk   risk = expression_risk((Node *) expressions);
	Bitmapset *params = NULL;

	collect_params((Node *) expressions, &params);
	if (risk > usage->tolerated || !bms_is_subset(params, usage->available) ||
		!bms_overlap(params, usage->from_row))
		return false;
	targets->risk = Max(targets->risk, risk);
	targets->live_params = bms_join(targets->live_params,
									bms_difference(params, usage->from_row));
	return true;
}

static Step *
scan_step(JoinTargets *targets, ScanState *scan, const IndexPlan *plan,
		  Usage usage)
{
	Relation heap = scan->ss_currentRelation;
	Relation index = index_open(plan->index, NoLock);
	List	*arguments = NIL;
	Step	*step;

	/* The running scan has it open for as long as we need it. */
	index_close(index, NoLock);
	if (index->rd_rel->relam != BTREE_AM_OID ||
		heap->rd_tableam != GetHeapamTableAmRoutine() ||
		RelationUsesLocalBuffers(heap))
		return NULL;

	/* The operators are not run, only the index's own comparisons. */
	foreach_ptr(Node, key, plan->keys)
	{
		if (IsA(key, OpExpr))
			arguments = lappend(arguments, lsecond(((OpExpr *) key)->args));
		else if (IsA(key, ScalarArrayOpExpr))
			arguments = lappend(arguments,
								lsecond(((ScalarArrayOpExpr *) key)->args));
		else if (IsA(key, RowCompareExpr))
			return NULL;
	}
	if (!admit_expressions(targets, arguments, &usage))
		return NULL;

	step = palloc0_object(Step);
	step->target = (ProbeTarget){
		.heap = heap,
		.index = index,
		.direction = plan->direction,
		.index_only = plan->index_only,
		.max_matches = usage.filtered || scan->ps.qual ?
						   Max(usage.max_rows, FEW_MATCHES) :
						   usage.max_rows,
	};

	/* With no parent, these few evaluations are not compiled by JIT. */
	ExecIndexBuildScanKeys(NULL, index, plan->keys, false, &step->target.keys,
						   &step->target.key_count, &step->runtime_keys,
						   &step->runtime_key_count, NULL, NULL);
	if (targets->first_index == NULL)
		targets->first_index = index;
	return step;
}

static List *
pruning_steps(const PartitionPruneState *pruning)
{
	List *steps = NIL;

	for (int i = 0; i < pruning->num_partprunedata; i++)
	{
		for (int j = 0; j < pruning->partprunedata[i]->num_partrelprunedata;
			 j++)
			steps = list_concat(steps, pruning->partprunedata[i]
										   ->partrelprunedata[j]
										   .exec_pruning_steps);
	}
	return steps;
}

static Step *
append_step(JoinTargets *targets, PlanState **children, int count,
			PartitionPruneState *pruning, Usage usage)
{
	Step *step = palloc0_object(Step);
	bool  found = false;

	/* Probing partitions that the join will skip would only waste reads. */
	if (pruning && pruning->do_exec_prune)
	{
		Usage any_params = usage;

		any_params.from_row = bms_union(usage.from_row, pruning->execparamids);
		if (!admit_expressions(targets, pruning_steps(pruning), &any_params))
			return NULL;
		targets->live_params =
			bms_join(targets->live_params,
					 bms_difference(pruning->execparamids, usage.from_row));
		step->pruning = pruning;
	}

	/* A child's keys are evaluated only if the Append gets to it. */
	usage.tolerated = PULL_IS_INVISIBLE;
	for (int i = 0; i < count; i++)
	{
		step->children = lappend(step->children,
								 find_step(targets, children[i], usage));
		found |= llast(step->children) != NULL;
	}
	return found ? step : NULL;
}

static int
constant_or(Node *expression, int otherwise)
{
	if (expression == NULL || !IsA(expression, Const) ||
		((Const *) expression)->constisnull)
		return otherwise;
	return (int) Max(Min(DatumGetInt64(((Const *) expression)->constvalue),
						 MAX_PROBE_MATCHES),
					 0);
}

/* Follows the inputs that are run first, down to the scans. */
static Step *
find_step(JoinTargets *targets, PlanState *node, Usage usage)
{
	IndexPlan plan;

	if (node == NULL)
		return NULL;
	if (index_plan_describe(node->plan, &plan))
		return IsA(node, BitmapIndexScanState) ?
				   NULL :
				   scan_step(targets, (ScanState *) node, &plan, usage);
	if (IsA(node, MemoizeState))
		return find_step(targets, outerPlanState(node), usage);
	if (IsA(node, AppendState))
		return append_step(targets, ((AppendState *) node)->appendplans,
						   ((AppendState *) node)->as_nplans,
						   ((AppendState *) node)->as_prune_state, usage);
	if (IsA(node, BitmapHeapScanState))
		return index_plan_describe(outerPlan(node->plan), &plan) ?
				   scan_step(targets, (ScanState *) node, &plan, usage) :
				   NULL;

	usage.tolerated = PULL_IS_INVISIBLE;
	usage.filtered |= node->qual != NULL;
	switch (nodeTag(node))
	{
		case T_MergeAppendState:
			return append_step(targets, ((MergeAppendState *) node)->mergeplans,
							   ((MergeAppendState *) node)->ms_nplans,
							   ((MergeAppendState *) node)->ms_prune_state,
							   usage);
		case T_SubqueryScanState:
			return find_step(targets, ((SubqueryScanState *) node)->subplan,
							 usage);
		case T_LimitState:
			usage.max_rows = Min(usage.max_rows,
								 constant_or(((Limit *) node->plan)->limitCount,
											 FEW_MATCHES));
			break;
		case T_SortState:
		case T_AggState:
			usage.max_rows = MAX_PROBE_MATCHES;
			break;
		case T_NestLoopState:
			usage.filtered = true;
			break;
		case T_ResultState:
			/* min() and max() become an InitPlan with a LIMIT. */
			if (outerPlanState(node) == NULL &&
				list_length(node->initPlan) == 1)
				return find_step(
					targets,
					linitial_node(SubPlanState, node->initPlan)->planstate,
					usage);
			if (((Result *) node->plan)->resconstantqual)
				return NULL;
			break;
		case T_UniqueState:
		case T_MaterialState:
		case T_IncrementalSortState:
			break;
		default:
			if (!is_join_keys(node->plan))
				return NULL;
	}
	return find_step(targets, outerPlanState(node), usage);
}

void
join_targets_init(JoinTargets *targets, EState *estate)
{
	*targets = (JoinTargets){.estate = estate,
							 .context = CreateExprContext(estate)};
	targets->context->ecxt_param_exec_vals =
		palloc0_array(ParamExecData,
					  list_length(estate->es_plannedstmt->paramExecTypes));
}

static void
add_consumer(JoinTargets *targets, PlanState *root, List *param_ids,
			 List *values, Usage usage)
{
	Consumer *consumer = palloc_object(Consumer);

	foreach_int(id, param_ids)
		usage.from_row = bms_add_member(usage.from_row, id);
	usage.available = root->plan->extParam;
	*consumer = (Consumer){param_ids, ExecInitExprList(values, NULL),
						   find_step(targets, root, usage)};
	if (consumer->step)
		targets->consumers = lappend(targets->consumers, consumer);
}

/* The join evaluates a direct inner scan's keys for every row, so those may be fallible. */
void
join_targets_add_join(JoinTargets *targets, NestLoopState *join,
					  bool keys_may_fail)
{
	bool  one_match = join->js.single_match || join->js.jointype == JOIN_ANTI;
	List *param_ids = NIL;
	List *values = NIL;

	foreach_node(NestLoopParam, param,
				 ((NestLoop *) join->js.ps.plan)->nestParams)
	{
		param_ids = lappend_int(param_ids, param->paramno);
		values = lappend(values, param->paramval);
	}
	add_consumer(targets, innerPlanState(join), param_ids, values,
				 (Usage){
					 .max_rows = one_match ? 1 : MAX_PROBE_MATCHES,
					 .filtered = join->js.joinqual != NULL,
					 .tolerated = keys_may_fail ? PULL_MAY_FAIL :
												  PULL_IS_INVISIBLE,
				 });
}

void
join_targets_add_subplan(JoinTargets *targets, SubPlanState *state)
{
	const SubPlan *subplan = state->subplan;

	if (expression_risk((Node *) subplan->args) != PULL_IS_INVISIBLE)
		return;
	collect_params((Node *) subplan->args, &targets->live_params);
	add_consumer(targets, state->planstate, subplan->parParam, subplan->args,
				 (Usage){
					 .max_rows = subplan->subLinkType == EXISTS_SUBLINK ? 1 :
								 subplan->testexpr ? FEW_MATCHES :
													 MAX_PROBE_MATCHES,
				 });
}

static ExprContext *
pruning_context(const PartitionPruneState *pruning)
{
	for (int i = 0; i < pruning->num_partprunedata; i++)
	{
		for (int j = 0; j < pruning->partprunedata[i]->num_partrelprunedata;
			 j++)
		{
			const PartitionedRelPruningData *level =
				&pruning->partprunedata[i]->partrelprunedata[j];

			if (level->exec_pruning_steps)
				return level->exec_context.exprcontext;
		}
	}
	elog(ERROR, "run-time pruning has no steps");
}

/* Runs the Append's own pruning steps, which keep no state, on the private parameters. */
static Bitmapset *
surviving_children(JoinTargets *targets, PartitionPruneState *pruning)
{
	ExprContext	  *context = pruning_context(pruning);
	ParamExecData *live = context->ecxt_param_exec_vals;
	Bitmapset	  *survivors;

	context->ecxt_param_exec_vals = targets->context->ecxt_param_exec_vals;
	survivors = find_matching_subplans(pruning);
	context->ecxt_param_exec_vals = live;
	return survivors;
}

static void
probe_step(JoinTargets *targets, Step *step, KeyProbes *probes,
		   RowProbes *row_probes)
{
	if (step == NULL)
		return;
	if (step->pruning)
	{
		Bitmapset *survivors = surviving_children(targets, step->pruning);

		for (int i = -1; (i = bms_next_member(survivors, i)) >= 0;)
			probe_step(targets, list_nth(step->children, i), probes,
					   row_probes);
	}
	else if (step->children)
	{
		foreach_ptr(Step, child, step->children)
			probe_step(targets, child, probes, row_probes);
	}
	else
	{
		ExecIndexEvalRuntimeKeys(targets->context, step->runtime_keys,
								 step->runtime_key_count);
		key_probes_begin(probes, row_probes, &step->target);
	}
}

/* The keys are made in the current memory context, and point into the row. */
void
join_targets_probe(JoinTargets *targets, TupleTableSlot *row, KeyProbes *probes,
				   RowProbes *row_probes)
{
	ExprContext	  *context = targets->context;
	MemoryContext  own_memory = context->ecxt_per_tuple_memory;
	ParamExecData *params = context->ecxt_param_exec_vals;

	for (int id = -1; (id = bms_next_member(targets->live_params, id)) >= 0;)
		params[id] = targets->estate->es_param_exec_vals[id];
	context->ecxt_outertuple = context->ecxt_scantuple = row;
	context->ecxt_per_tuple_memory = CurrentMemoryContext;

	foreach_ptr(Consumer, consumer, targets->consumers)
	{
		ListCell *id;
		ListCell *value;

		forboth(id, consumer->param_ids, value, consumer->param_values)
			params[lfirst_int(id)].value =
				ExecEvalExpr(lfirst(value), context,
							 &params[lfirst_int(id)].isnull);
		probe_step(targets, consumer->step, probes, row_probes);
	}
	context->ecxt_per_tuple_memory = own_memory;
}
