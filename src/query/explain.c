/*
 * explain.c
 *	  What EXPLAIN shows for our nodes.
 *
 * Whatever stock shows for an index scan appears under stock's name, since plan
 * viewers read those.  As in core, the text format leaves out counters that say
 * nothing, and the other formats always have the same properties.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "query/appends.h"
#include "query/explain.h"
#include "query/stock_heading.h"
#include "reader/read_policy.h"
#include "settings.h"

static inline bool
is_text(const ExplainState *es)
{
	return es->format == EXPLAIN_FORMAT_TEXT;
}

static void
show_count(const char *label, uint64 count, ExplainState *es)
{
	if (count > 0 || !is_text(es))
		ExplainPropertyUInteger(label, NULL, count, es);
}

static void
show_clauses(const char *label, List *clauses, PlanState *node, List *ancestors,
			 ExplainState *es)
{
	List *context;

	if (clauses == NIL)
		return;
	context = set_deparse_context_plan(es->deparse_cxt, node->plan, ancestors);
	ExplainPropertyText(label,
						deparse_expression((Node *) make_ands_explicit(clauses),
										   context, es->verbose, false),
						es);
}

static void
show_index(const PlanState *node, const IndexPlan *plan, ExplainState *es)
{
	const char *name = explain_get_index_name_hook ?
						   explain_get_index_name_hook(plan->index) :
						   NULL;
	bool		backward = ScanDirectionIsBackward(plan->direction);

	if (name == NULL)
		name = get_rel_name(plan->index);
	if (prefetch_scan_explain_as_stock)
	{
		show_stock_heading(castNode(CustomScan, node->plan),
						   plan->index_only ? "Index Only Scan" : "Index Scan",
						   psprintf("%s using %s", backward ? " Backward" : "",
									quote_identifier(name)),
						   es);
		if (is_text(es))
			return;
	}
	ExplainPropertyText("Index Name",
						is_text(es) ? quote_identifier(name) : name, es);
	if (backward || !is_text(es))
		ExplainPropertyText("Scan Direction", backward ? "Backward" : "Forward",
							es);
}

void
explain_index_plan(PlanState *node, const IndexPlan *plan,
				   const Counters *counters, List *ancestors, ExplainState *es)
{
	const NodeInstrumentation *instrument = es->analyze ? node->instrument :
														  NULL;

	show_index(node, plan, es);
	show_clauses("Index Cond", plan->index_only ? plan->keys : plan->recheck,
				 node, ancestors, es);
	if (instrument && plan->recheck != NIL &&
		(instrument->nfiltered2 > 0 || !is_text(es)))
		ExplainPropertyFloat("Rows Removed by Index Recheck", NULL,
							 instrument->nloops > 0 ?
								 instrument->nfiltered2 / instrument->nloops :
								 0,
							 0, es);
	show_clauses("Order By",
				 plan->index_only ? plan->ordering_keys : plan->orderings, node,
				 ancestors, es);
	if (instrument == NULL)
		return;

	if (plan->index_only)
		ExplainPropertyFloat("Heap Fetches", NULL, instrument->ntuples2, 0, es);
	if (COUNTS_INDEX_SEARCHES)
		ExplainPropertyUInteger("Index Searches", NULL,
								counters->index_searches, es);
	if (plan->index_only)
		show_count("Visibility Map Checks", counters->map_checks, es);
}

void
explain_join_keys(const Counters *counters, ExplainState *es)
{
	if (!es->analyze)
		return;
	show_count("Rows Buffered", counters->rows_buffered, es);
	show_count("Keys Probed", counters->keys_probed, es);
}

static void
show_reads(const Counters *counters, ExplainState *es)
{
	const ReadCounters *heap = &counters->heap;
	const ReadCounters *index = &counters->index;
	uint64				reads = heap->reads + index->reads;

	ExplainPropertyUInteger("Blocks Requested", NULL, heap->requested, es);
	ExplainPropertyUInteger("Blocks Unused", NULL, heap->requested - heap->used,
							es);
	show_count("Repeats Dropped", heap->repeats, es);
	show_count("Sequential Blocks", heap->sequential, es);
	show_count("Index Blocks Requested", index->requested, es);
	show_count("Index Blocks Unused", index->requested - index->used, es);
	ExplainPropertyUInteger("Waits", NULL, heap->waits + index->waits, es);
	ExplainPropertyFloat("Average Depth", NULL,
						 reads > 0 ?
							 (double) (heap->depth_sum + index->depth_sum) /
								 (double) reads :
							 0,
						 1, es);
}

/* The relation may be NULL. */
void
explain_lookahead(const HintSummary *summary, Relation relation,
				  ExplainState *es)
{
	const Counters *counters = &summary->counters;
	const char	   *limitation = summary->limitation;

	if (es->analyze)
		ExplainPropertyBool("Look-Ahead", counters->lookahead_scans > 0, es);
	if (es->analyze && (counters->lookahead_scans > 0 || !is_text(es)))
		show_reads(counters, es);

	/* This is the default on 17, and spoils everything, so it needs no VERBOSE. */
	if (read_depth(relation) <= 1)
		ExplainPropertyText(
			"Look-Ahead Limited By",
			psprintf("effective_io_concurrency = %d; set it to 16 or more",
					 read_depth(relation)),
			es);
	else if (limitation && es->verbose)
		ExplainPropertyText("Look-Ahead Limited By", limitation, es);
}

/* Without a PrefetchJoinKeys, its counters go on the node that has the keys. */
void
explain_node_lookahead(PlanState *node, Relation relation, ExplainState *es)
{
	HintSummary summary = hints_summary(node, false, es->verbose);
	HintSummary keys = {false};

	if (prefetch_scan_explain_as_stock)
		keys = hints_summary(node, true, es->verbose);
	if (keys.exists)
	{
		explain_join_keys(&keys.counters, es);
		counters_add(&summary.counters, &keys.counters);
		if (summary.limitation == NULL)
			summary.limitation = keys.limitation;
	}
	else if (summary.exists && IsA(node, ModifyTableState))
		explain_join_keys(&summary.counters, es);
	if (summary.exists || keys.exists)
		explain_lookahead(&summary, relation, es);
}

static explain_per_node_hook_type previous_node_hook;

/* Our own nodes have an EXPLAIN method instead. */
static void
explain_stock_node(PlanState *node, List *ancestors, const char *relationship,
				   const char *plan_name, ExplainState *es)
{
	if (previous_node_hook)
		previous_node_hook(node, ancestors, relationship, plan_name, es);
	if (!IsA(node, CustomScanState) || is_known_parent(node->plan))
		explain_node_lookahead(node, NULL, es);
}

void
explain_init(void)
{
	previous_node_hook = hook_explain_per_node(explain_stock_node);
}
