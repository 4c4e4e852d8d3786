/*
 * hints.c
 *	  The record that each source of look-ahead keeps beside its plan node.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "query/hints.h"
#include "stats/stats.h"

void
hints_register(NodeHints *hints, PlanState *node, const HintMethods *methods)
{
	QueryState *query = query_state_of(node->state);
	NodeState  *state = query_node_of(node);

	hints->methods = methods;
	hints->node = node;
	hints->next_in_query = query->hints;
	hints->next_on_node = state->hints;
	query->hints = state->hints = hints;
}

void
hints_activate(NodeHints *hints)
{
	QueryState *query = query_state_of(hints->node->state);

	Assert(!hints->is_active);
	hints->is_active = true;
	hints->next_active = query->active_hints;
	query->active_hints = hints;
}

/* A FETCH of one row pays for the nodes that it ran, not for all partitions. */
void
hints_release_pins(QueryState *query)
{
	while (query->active_hints)
	{
		NodeHints *hints = query->active_hints;

		query->active_hints = hints->next_active;
		hints->is_active = false;
		if (hints->methods->release_pins)
			hints->methods->release_pins(hints);
	}
}

/* Each process reports its own counters to the statistics. */
void
hints_end(QueryState *query)
{
	Counters total = {0};

	query->has_ended = true;
	for (NodeHints *hints = query->hints; hints; hints = hints->next_in_query)
	{
		if (hints->methods->end)
			hints->methods->end(hints);
		counters_add(&total, &hints->counters);
	}
	if (total.scans > 0)
		stats_report(&total);
}

Counters
hints_local_counters(const NodeState *state, bool of_label)
{
	Counters total = {0};

	for (NodeHints *hints = state->hints; hints; hints = hints->next_on_node)
	{
		if (hints->methods->has_label == of_label)
			counters_add(&total, &hints->counters);
	}
	return total;
}

HintSummary
hints_summary(PlanState *node, bool of_label, bool verbose)
{
	HintSummary summary = {false};
	NodeState  *state;

	if (query_state_find(node->state) == NULL ||
		node->plan->plan_node_id == UNUSED_PLAN_NODE_ID)
		return summary;

	state = query_node_of(node);
	for (NodeHints *hints = state->hints; hints; hints = hints->next_on_node)
	{
		if (hints->methods->has_label != of_label)
			continue;
		if (hints->methods->before_explain)
			hints->methods->before_explain(hints, verbose);
		summary.exists = true;
		if (hints->limitation)
			summary.limitation = hints->limitation;
	}
	summary.counters = hints_local_counters(state, of_label);
	if (state->from_workers)
		counters_add(&summary.counters, &state->from_workers[of_label]);
	return summary;
}
