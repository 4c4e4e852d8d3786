/*
 * flow.c
 *	  Takes a peeked row up through the plan, and begins the probes for its keys.
 *
 *	Result ------------- large values: probes of the TOAST index
 *	  Nested Loop ------ a dry run of the inner side; its matches flow on
 *		Index Scan ----- conditions; a dry run of each subquery
 *		  ^ a source's coming row
 *
 * A row goes as far as there are keys to be had.  A condition that cannot be
 * worked out is taken to pass, and makes the row a guess.  A row whose way depends
 * on a probe goes on in that probe's callback, so nothing here waits.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/hash_tables.h"
#include "core/node_state.h"
#include "keys/flow.h"
#include "keys/toast_probes.h"
#include "query/hints.h"
#include "writes/planned_rows.h"

typedef struct SubqueryRun
{
	DryRun		   run;
	const SubPlan *subplan;
	PeekedRow	  *first_row;
	void (*then)(PeekedRow *cause);
} SubqueryRun;

/* The inner side of any join, for one outer row. */
typedef struct JoinRun
{
	DryRun run;
	bool   has_match;
	bool   may_have_match;
} JoinRun;

/* What a join keeps in its stage. */
typedef struct JoinDetails
{
	Doubt		   doubt; /* the hash table has not been built */
	HashJoinState *hash_join;
	List		  *keys; /* Formulas, for the parameters or the hash value */
	HashLookup	  *lookup;
} JoinDetails;

/* The counters that EXPLAIN shows for the node's keys, or else for the run's. */
static Counters *
counters_for(const PeekedRow *row, bool of_values)
{
	const NodeState *state = query_node_of(row->stage->node);
	NodeHints		*hints = of_values ? state->value_hints : state->key_hints;

	return hints ? &hints->counters : row->run->counters;
}

static bool
value_was_opened(Doubt *doubt)
{
	Use *use = (Use *) doubt;

	use->is_proven |= toast_table_accesses(use->toast_table) >
					  use->accesses_before;
	return use->is_proven;
}

/* Nothing is read for a doubtful use until the statement has opened such a value. */
static bool
is_proven(Use *use, Oid toast_table, const Origin *origin)
{
	if (!use->is_proven && use->toast_table != toast_table)
	{
		use->toast_table = toast_table;
		use->accesses_before = toast_table_accesses(toast_table);
		use->doubt.is_resolved = value_was_opened;
		forecaster_raise_doubt(origin->forecaster, &use->doubt);
	}
	return use->is_proven;
}

static void
probe_values(PeekedRow *row, Use *use, bool is_doubtful, bool is_guess)
{
	ProbeGroup *group = peeked_row_group(row);
	List	   *pointers = peeked_row_varlenas(row, use->column);

	foreach_ptr(void, pointer, pointers)
	{
		Oid			table = toast_table_of(PointerGetDatum(pointer));
		Counters   *counters = counters_for(row, true);
		ProbeGroup *chunks;

		if (!OidIsValid(table) ||
			(is_doubtful && !is_proven(use, table, row->run->origin)))
			continue;

		counters->rows_buffered++;
		probe_group_open(chunks = palloc_object(ProbeGroup), group, NULL);
		toast_probe(peek_burst(peek_of(group)), PointerGetDatum(pointer),
					(ProbePurpose){chunks, use->max_chunks, &use->record,
								   is_guess || is_doubtful, row->grace},
					counters);
		probe_group_release(chunks);
	}
}

/* Who receives the statement's rows decides whether their values are opened. */
static void
probe_result(PeekedRow *row)
{
	QueryState *query = query_state_of(row->stage->node->state);
	CommandDest receiver = query->descriptor->dest->mydest;
	PeekedRow  *result = peeked_row_above(row, row->stage, row->run);
	bool is_sent = receiver == DestRemote || receiver == DestRemoteExecute ||
				   receiver == DestCopyOut || receiver == DestIntoRel ||
				   receiver == DestTransientRel ||
				   receiver == DestExplainSerialize;

	/* FETCH and EXECUTE send their rows only once they have them all. */
	bool is_sent_later = receiver == DestTuplestore &&
						 runs_in_active_portal(query->descriptor);

	if (!is_sent && !is_sent_later)
		result->grace = BATCH_LAG_ROWS;

	foreach_ptr(Use, use, row->stage->result_uses)
	{
		/* By then the first pages must still be there. */
		use->record.assumes_use = is_sent_later;
		if (query->estate->es_processed <= 1)
			use->used_before = use->record.used;
		if (!is_sent_later ||
			use->record.used - use->used_before < NBuffers / 2)
			probe_values(result, use, !is_sent && !is_sent_later,
						 row->is_guess);
	}
}

static void
note_subquery_row(DryRun *run, PeekedRow *row)
{
	SubqueryRun *subquery = (SubqueryRun *) run;

	if (subquery->first_row == NULL)
		subquery->first_row = row;
}

static Value
result_of(const SubqueryRun *subquery)
{
	PeekedRow *first = subquery->first_row;

	if (subquery->subplan->subLinkType == EXPR_SUBLINK)
		return first ? peeked_row_column(first, 1) :
					   KNOWN_VALUE((Datum) 0, true);
	if (first && first->is_guess && !subquery->run.is_guess)
		return UNKNOWN_VALUE;
	return KNOWN_VALUE(BoolGetDatum(first != NULL), false);
}

static void
end_subquery(ProbeGroup *group)
{
	SubqueryRun	  *subquery = (SubqueryRun *) group;
	const SubPlan *subplan = subquery->subplan;
	PeekedRow	  *row = subquery->run.cause;

	row->bindings = subplan->setParam ?
						binding_add(row->bindings, false,
									linitial_int(subplan->setParam),
									result_of(subquery)) :
						binding_add(row->bindings, true, subplan->plan_id,
									result_of(subquery));
	if (subquery->first_row)
		peeked_row_inherit(row, subquery->first_row);
	if (--row->subqueries_awaited == 0)
		subquery->then(row);
}

static void
begin_subquery(PeekedRow *row, const Use *use, bool is_guess,
			   void (*then)(PeekedRow *))
{
	const SubPlan *subplan = use->subplan;
	SubLinkType	   kind = subplan->subLinkType;
	PlanState	  *top = list_nth(row->stage->node->state->es_subplanstates,
								  subplan->plan_id - 1);
	bool is_awaited = then && (kind == EXPR_SUBLINK || kind == EXISTS_SUBLINK);
	SubqueryRun *subquery;

	/* An InitPlan further up has the same result for all of the source's rows. */
	if (top == NULL || (subplan->parParam == NIL &&
						bms_is_member(linitial_int(subplan->setParam),
									  row->run->origin->set_parameters)))
		return;

	subquery = palloc_object(SubqueryRun);
	*subquery = (SubqueryRun){.subplan = subplan, .then = then};
	dry_run_open(&subquery->run, row, stage_of(top),
				 is_awaited ? end_subquery : NULL);
	subquery->run.on_row = note_subquery_row;
	subquery->run.needs_rows = is_awaited;
	subquery->run.is_guess |= is_guess;
	subquery->run.counters = counters_for(row, false);
	subquery->run.counters->rows_buffered += row->run->top == NULL;
	foreach_int(parameter, subplan->parParam)
		subquery->run.bindings =
			binding_add(subquery->run.bindings, false, parameter,
						peeked_row_evaluate(row, list_nth(use->arguments,
														  foreach_current_index(
															  parameter))));

	row->subqueries_awaited += is_awaited;
	dry_run_start(&subquery->run, subquery->run.top,
				  kind == EXISTS_SUBLINK || kind == ANY_SUBLINK ||
						  kind == ALL_SUBLINK ?
					  1 :
					  EVERY_ROW);
	probe_group_release(&subquery->run.group);
}

void
flow_begin_uses(PeekedRow *row, List *uses, void (*then)(PeekedRow *))
{
	row->subqueries_awaited++;
	foreach_ptr(Use, use, uses)
	{
		bool is_guess;

		if (!use_applies(use, &row->operands, &is_guess))
			continue;
		if (use->subplan)
			begin_subquery(row, use, is_guess, then);
		else
			probe_values(row, use, use->needs_proof || is_guess, row->is_guess);
	}
	if (--row->subqueries_awaited == 0 && then)
		then(row);
}

static inline JoinType
type_of_join(const Stage *stage)
{
	return ((const JoinState *) stage->node)->jointype;
}

/* The join's own conditions have passed.  Returns whether the row goes on. */
static bool
note_match(PeekedRow *row)
{
	JoinRun *join = (JoinRun *) row->inner_run;
	bool	 was_matched = join->has_match;

	row->inner_run = NULL;
	join->may_have_match = true;
	join->has_match |= !row->is_guess || join->run.is_guess;
	return type_of_join(row->stage) != JOIN_ANTI &&
		   !(was_matched &&
			 ((const JoinState *) row->stage->node)->single_match);
}

/* Would anything come of the row once it has passed its next clause? */
static bool
leads_further(const PeekedRow *row)
{
	return row->next_clause < row->stage->last_use ||
		   row->stage->result_uses != NIL || row->stage->feeds_keys ||
		   row->run->needs_rows;
}

/* Returns whether the row may pass. */
static bool
apply_condition(PeekedRow *row)
{
	const Clause *clause = list_nth(row->stage->clauses, row->next_clause++);
	Value		  value = clause->condition ?
							  formula_test(clause->condition, &row->operands) :
							  KNOWN_VALUE(BoolGetDatum(true), false);

	if (!value.is_known)
		peeked_row_doubt(row);
	row->is_rejected = !value_may_be_true(value);
	return !row->is_rejected;
}

/* It may be a policy's, even if leakproof conditions come before it. */
static bool
has_untestable_condition(const Stage *stage)
{
	foreach_ptr(Clause, clause, stage->clauses)
	{
		if (clause->condition && !formula_is_testable(clause->condition))
			return true;
	}
	return false;
}

static void
resume_after_uses(PeekedRow *row)
{
	if (apply_condition(row))
		flow_through_node(row);
}

void
flow_through_node(PeekedRow *row)
{
	const Stage *stage = row->stage;

	check_stack_depth();
	if (row->run->origin->has_hidden_rows && has_untestable_condition(stage))
		row->operands.must_not_leak = true;

	while (row->next_clause < list_length(stage->clauses))
	{
		const Clause *clause = list_nth(stage->clauses, row->next_clause);

		if (row->inner_run && row->next_clause == stage->join_clauses &&
			!note_match(row))
			return;

		/* The subqueries of a target list are waited for only within another. */
		if (clause->uses != NIL && leads_further(row) &&
			(clause->condition || row->run->needs_rows))
		{
			flow_begin_uses(row, clause->uses, resume_after_uses);
			return;
		}
		if (clause->uses != NIL)
			flow_begin_uses(row, clause->uses, NULL);
		if (!leads_further(row) || !apply_condition(row))
			return;
	}
	flow_from_node(row);
}

static JoinDetails *
details_of_join(Stage *stage)
{
	const Plan	 *plan = stage->node->plan;
	MemoryContext caller;
	JoinDetails	 *details = stage->details;

	if (details)
		return details;

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(stage));
	details = palloc0_object(JoinDetails);
	if (IsA(plan, NestLoop))
	{
		foreach_node(NestLoopParam, param,
					 ((const NestLoop *) plan)->nestParams)
			details->keys = lappend(details->keys,
									formula_create((Expr *) param->paramval));
	}
	else
	{
		details->hash_join = castNode(HashJoinState, stage->node);
		details->lookup = hash_lookup_create(details->hash_join);
		foreach_ptr(Expr, key, ((const HashJoin *) plan)->hashkeys)
			details->keys = lappend(details->keys, formula_create(key));
	}
	MemoryContextSwitchTo(caller);
	return stage->details = details;
}

/* The run's cause is the join's row for the outer one alone. */
static PeekedRow *
joined_row(DryRun *run)
{
	return peeked_row_above(run->cause->outer, run->cause->stage,
							run->cause->run);
}

static void
join_inner_row(DryRun *run, PeekedRow *inner)
{
	PeekedRow *row = joined_row(run);

	row->inner = inner;
	row->inner_run = run;
	if (inner)
		peeked_row_inherit(row, inner);
	else
		peeked_row_doubt(row);
	flow_through_node(row);
}

static void
end_join(ProbeGroup *group)
{
	JoinRun	  *join = (JoinRun *) group;
	JoinType   type = type_of_join(join->run.cause->stage);
	PeekedRow *row;

	if (type == JOIN_ANTI ?
			join->has_match :
			join->may_have_match || (type != JOIN_LEFT && type != JOIN_FULL))
		return;

	row = joined_row(&join->run);
	row->inner_is_null = true;
	row->next_clause = row->stage->join_clauses;
	row->is_guess |= join->may_have_match;
	flow_through_node(row);
}

static DryRun *
open_join(PeekedRow *row)
{
	JoinRun *join = palloc0_object(JoinRun);
	bool	 needs_rows = flow_wants_rows(row->stage, row->run);

	dry_run_open(&join->run, row, stage_of(innerPlanState(row->stage->node)),
				 needs_rows ? end_join : NULL);
	join->run.on_row = join_inner_row;
	join->run.needs_rows = needs_rows;
	return &join->run;
}

static void
enter_nested_loop(PeekedRow *row)
{
	const JoinState *join = (JoinState *) row->stage->node;
	List			*keys = details_of_join(row->stage)->keys;
	DryRun			*run = open_join(row);

	run->counters = counters_for(row, false);
	run->counters->rows_buffered += row->run->top == NULL;
	foreach_node(NestLoopParam, param,
				 ((const NestLoop *) join->ps.plan)->nestParams)
		run->bindings = binding_add(
			run->bindings, false, param->paramno,
			peeked_row_evaluate(row,
								list_nth(keys, foreach_current_index(param))));
	dry_run_start(run, run->top,
				  join->single_match || join->jointype == JOIN_ANTI ?
					  1 :
					  EVERY_ROW);
	probe_group_release(&run->group);
}

static bool
hash_table_is_built(Doubt *doubt)
{
	return hash_join_has_table(((JoinDetails *) doubt)->hash_join);
}

/* Returns false if there is no telling what matches, and otherwise the rows. */
static bool
find_hashed_rows(PeekedRow *row, List **matches)
{
	JoinDetails *details = details_of_join(row->stage);
	uint32		 hash = 0;

	/* In a dry run, the table may have been built for other parameters. */
	if (details->lookup == NULL ||
		(row->run->top && innerPlan(row->stage->node->plan)->extParam))
		return false;

	foreach_ptr(Formula, key, details->keys)
	{
		Value value = peeked_row_evaluate(row, key);

		if (value.is_known && value.isnull)
			return true;
		if (!value.is_known ||
			!hash_lookup_add_key(details->lookup, foreach_current_index(key),
								 value.datum, &hash))
			return false;
	}
	return hash_lookup_find(details->lookup, hash, matches);
}

static void
enter_hash_join(PeekedRow *row)
{
	JoinDetails *details = details_of_join(row->stage);
	JoinType	 type = type_of_join(row->stage);
	List		*matches = NIL;
	bool		 is_known;
	DryRun		*run;

	/* The join takes one outer row before it builds its table. */
	if (row->run->top == NULL && !hash_join_has_table(details->hash_join))
	{
		details->doubt.is_resolved = hash_table_is_built;
		forecaster_raise_doubt(row->run->origin->forecaster, &details->doubt);
		return;
	}

	is_known = find_hashed_rows(row, &matches);
	if (is_known && matches == NIL && (type == JOIN_INNER || type == JOIN_SEMI))
		return;

	run = open_join(row);
	if (!is_known)
		join_inner_row(run, NULL);
	foreach_ptr(HeapTupleData, tuple, matches)
	{
		PeekedRow *inner = peeked_row_create(run->top, run);

		if (!peek_may_grow(peek_of(&run->group)))
			break;
		inner->output = row_from_tuple(tuple, ExecGetResultType(run->top->node),
									   (PageRoom){0});
		join_inner_row(run, inner);
	}
	probe_group_release(&run->group);
}

/* A source on the inner side is joined to the outer row that the join is at. */
static void
enter_join_from_inner_side(PeekedRow *inner)
{
	Stage	  *stage = inner->stage->parent;
	PeekedRow *row = peeked_row_create(stage, inner->run);

	if (type_of_join(stage) == JOIN_ANTI)
		return;
	row->inner = inner;
	peeked_row_inherit(row, inner);
	if (IsA(stage->node, NestLoopState))
	{
		row->outer = peeked_row_create(stage_of(outerPlanState(stage->node)),
									   inner->run);
		row->outer->real_outer_of = (NestLoopState *) stage->node;
	}
	else
		peeked_row_doubt(row);
	flow_through_node(row);
}

/* A write in a WITH may be run to its end when the nodes above it have stopped. */
static void
enter_write(PeekedRow *row)
{
	PlanState  *node = row->stage->node;
	Write	   *write = query_node_of(node)->write;
	ProbeGroup *group = peeked_row_group(row);

	if (write == NULL || row->operands.must_not_leak)
		return;
	write->counters->rows_buffered++;
	row->stored = probe_planned_row(castNode(ModifyTableState, node),
									peek_burst(peek_of(group)),
									&(Change){write, group, row->is_guess},
									peeked_row_output(row->outer));
	if (row->stored && row->stage->feeds_keys &&
		query_state_of(node->state)->is_running)
		flow_from_node(row);
}

/* These nodes take more rows before they pass one on. */
static bool
passes_rows_late(const PlanState *node)
{
	return IsA(node, AggState) || IsA(node, GroupState) ||
		   IsA(node, WindowAggState) || IsA(node, IncrementalSortState) ||
		   IsA(node, MergeJoinState);
}

/* By no condition of theirs.  That is one way in which a view can hide rows. */
static bool
drops_rows_unseen(const PlanState *node)
{
	return IsA(node, AggState) || IsA(node, GroupState) ||
		   IsA(node, UniqueState) || IsA(node, WindowAggState) ||
		   (IsA(node, LimitState) &&
			query_node_parent(unconstify(PlanState *, node)) != NULL);
}

static void
enter_parent(PeekedRow *input)
{
	Stage	  *stage = input->stage->parent;
	PlanState *node = stage->node;
	PeekedRow *row;

	if (input->stage->node == innerPlanState(node))
	{
		enter_join_from_inner_side(input);
		return;
	}

	row = peeked_row_above(input, stage, input->run);
	if (stage->input_uses != NIL)
		flow_begin_uses(row, stage->input_uses, NULL);
	if (passes_rows_late(node))
		row->grace = BATCH_LAG_ROWS;
	if (IsA(node, MergeJoinState))
		peeked_row_doubt(row);
	if (drops_rows_unseen(node))
		row->operands.must_not_leak |= row->run->origin->has_hidden_rows;

	if (IsA(node, NestLoopState))
		enter_nested_loop(row);
	else if (IsA(node, ModifyTableState))
		enter_write(row);
	else if (!plan_passes_rows_on(node->plan) ||
			 !flow_wants_rows(stage, row->run))
		return;
	else if (IsA(node, HashJoinState))
		enter_hash_join(row);
	else
		flow_through_node(row);
}

void
flow_from_node(PeekedRow *row)
{
	const Stage *stage = row->stage;

	if (stage == row->run->top)
	{
		if (row->run->needs_rows)
			row->run->on_row(row->run, row);
	}
	else if (stage->result_uses != NIL)
		probe_result(row);
	else if (stage->parent && (stage->feeds_keys || row->run->needs_rows))
		enter_parent(row);
}
