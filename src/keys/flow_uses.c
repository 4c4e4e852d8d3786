/*
 * flow_uses.c
 *	  Begins the probes for a peeked row's subqueries and large values.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/node_state.h"
#include "keys/flow.h"
#include "keys/toast_probes.h"
#include "query/hints.h"

typedef struct SubqueryRun
{
	DryRun		   run;
	const SubPlan *subplan;
	PeekedRow	  *first_row;
	void (*then)(PeekedRow *cause);
} SubqueryRun;

/* The counters that EXPLAIN shows for the node's keys, or else for the run's. */
Counters *
flow_counters(const PeekedRow *row, bool of_values)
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
		Counters   *counters = flow_counters(row, true);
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
void
flow_to_receiver(PeekedRow *row)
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
	subquery->run.counters = flow_counters(row, false);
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
