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

#include "miscadmin.h"

#include "keys/flow.h"
#include "query/query_state.h"
#include "writes/planned_rows.h"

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
			!flow_note_match(row))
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
		flow_enter_from_inner_side(input);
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
		flow_enter_nested_loop(row);
	else if (IsA(node, ModifyTableState))
		enter_write(row);
	else if (!plan_passes_rows_on(node->plan) ||
			 !flow_wants_rows(stage, row->run))
		return;
	else if (IsA(node, HashJoinState))
		flow_enter_hash_join(row);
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
		flow_to_receiver(row);
	else if (stage->parent && (stage->feeds_keys || row->run->needs_rows))
		enter_parent(row);
}
