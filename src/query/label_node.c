/*
 * label_node.c
 *	  PrefetchJoinKeys, the line in EXPLAIN for the keys that a node looks up.
 *
 * It never runs.  It enters the tree once no other node will run either, as the
 * outer child of the node that has the keys, above the child that was there.
 */
#include "postgres.h"

#include "nodes/extensible.h"
#include "nodes/makefuncs.h"

#include "core/plan_tree.h"
#include "query/explain.h"
#include "query/label_node.h"
#include "settings.h"

typedef struct Label
{
	CustomScanState state;
	CustomScan		plan;
	PlanState	   *host;
} Label;

static void
end_label(CustomScanState *state)
{
	ExecEndNode(outerPlanState(state));
}

static void
explain_label(CustomScanState *state, List *ancestors, ExplainState *es)
{
	HintSummary summary = hints_summary(((Label *) state)->host, true,
										es->verbose);

	explain_join_keys(&summary.counters, es);
	explain_lookahead(&summary, NULL, es);
}

static const CustomScanMethods plan_methods = {"PrefetchJoinKeys"};
static const CustomExecMethods exec_methods = {
	.CustomName = "PrefetchJoinKeys",
	.EndCustomScan = end_label,
	.ExplainCustomScan = explain_label,
};

static List *
references_to_input(const Plan *input)
{
	List *references = NIL;

	foreach_node(TargetEntry, entry, input->targetlist)
		references = lappend(
			references,
			makeTargetEntry((Expr *) makeVarFromTargetEntry(OUTER_VAR, entry),
							entry->resno, NULL, false));
	return references;
}

/* It shows the figures of the rows that pass through it. */
static void
add_label(PlanState *host)
{
	Label	  *label = (Label *) newNode(sizeof(Label), T_CustomScanState);
	PlanState *state = &label->state.ss.ps;
	PlanState *input = outerPlanState(host);
	PlanState *model = input ? input : host;
	Plan	  *plan = &label->plan.scan.plan;

	NodeSetTag(plan, T_CustomScan);
	plan->startup_cost = model->plan->startup_cost;
	plan->total_cost = model->plan->total_cost;
	plan->plan_rows = model->plan->plan_rows;
	plan->plan_width = model->plan->plan_width;
	plan->plan_node_id = UNUSED_PLAN_NODE_ID;
	outerPlan(plan) = input ? input->plan : NULL;
	label->plan.methods = &plan_methods;

	/* EXPLAIN looks for the grouping keys in the child's target list. */
	if (IsA(host, AggState))
		plan->targetlist = references_to_input(model->plan);

	label->host = host;
	label->state.methods = &exec_methods;
	state->plan = plan;
	state->state = host->state;
	state->instrument = model->instrument;
	insert_above_outer_child(host, state);
}

void
label_nodes_add(QueryState *query)
{
	if (prefetch_scan_explain_as_stock)
		return;
	for (NodeHints *hints = query->hints; hints; hints = hints->next_in_query)
	{
		const PlanState *input = outerPlanState(hints->node);

		if (hints->methods->has_label &&
			(input == NULL || input->plan->plan_node_id != UNUSED_PLAN_NODE_ID))
			add_label(hints->node);
	}
}
