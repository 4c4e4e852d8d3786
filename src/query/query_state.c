/*
 * query_state.c
 *	  What we keep beside one execution of a statement.
 *
 * Neither EState nor PlanState has a place for an extension's data.  Ours hangs
 * on a reset callback of the query's memory context, so it is found without a
 * search among other open queries, and goes away with its query on any error.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "core/memory_context.h"
#include "query/appends.h"
#include "query/query_state.h"

#define INITIAL_NODES 8

QueryState *latest_query_state;

static void
forget_query(void *query)
{
	if (latest_query_state == query)
		latest_query_state = NULL;
}

/* NULL if nothing has been attached to the query. */
QueryState *
query_state_find(const EState *estate)
{
	QueryState *query;

	if (latest_query_state && latest_query_state->estate == estate)
		return latest_query_state;
	query = context_callback_argument(estate->es_query_cxt, forget_query);
	if (query)
		latest_query_state = query;
	return query;
}

QueryState *
query_state_of(EState *estate)
{
	QueryState *query = query_state_find(estate);

	if (query)
		return query;
	query = MemoryContextAlloc(estate->es_query_cxt, sizeof(QueryState));
	*query = (QueryState){.estate = estate, .cleanup = {forget_query, query}};
	MemoryContextRegisterResetCallback(estate->es_query_cxt, &query->cleanup);
	return latest_query_state = query;
}

NodeState *
query_node_by_number(QueryState *query, int number)
{
	MemoryContext memory = query->estate->es_query_cxt;

	if (number >= query->node_capacity)
	{
		int capacity = Max(2 * number, INITIAL_NODES);

		query->nodes =
			query->nodes ?
				repalloc0_array(query->nodes, NodeState *, query->node_capacity,
								capacity) :
				MemoryContextAllocZero(memory, sizeof(NodeState *) * capacity);
		query->node_capacity = capacity;
	}
	if (query->nodes[number] == NULL)
		query->nodes[number] = MemoryContextAllocZero(memory,
													  sizeof(NodeState));
	return query->nodes[number];
}

NodeState *
query_node_of(PlanState *node)
{
	NodeState *state = query_node_by_number(query_state_of(node->state),
											plan_number(node->plan));

	state->node = node;
	return state;
}

typedef struct Visit
{
	NodeVisitor visit;
	PlanState  *parent;
} Visit;

static bool
visit_subtree(PlanState *node, const Visit *above)
{
	Visit below = {above->visit, node};
	List *init_plans = node->initPlan;
	List *subplans = node->subPlan;

	CHECK_FOR_INTERRUPTS();

	/* EXPLAIN may ask once labels are in the tree, which have no number of their own. */
	if (node->plan->plan_node_id == UNUSED_PLAN_NODE_ID)
		return outerPlanState(node) &&
			   visit_subtree(outerPlanState(node), above);

	/* Another extension's node may count on how those below it behave. */
	if (IsA(node, CustomScanState) ? is_known_parent(node->plan) :
									 !IsA(node, ForeignScanState))
	{
		/* Core's walker would enter a subplan once for each reference to it. */
		node->initPlan = node->subPlan = NIL;
		planstate_tree_walker(node, visit_subtree, &below);
		node->initPlan = init_plans;
		node->subPlan = subplans;
	}
	above->visit(node, above->parent);
	return false;
}

/* Leaves out the subplans that the nodes refer to. */
void
query_visit_subtree(PlanState *node, PlanState *parent, NodeVisitor visit)
{
	visit_subtree(node, &(Visit){visit, parent});
}

/*
 * Visits each node of a statement once, children first.  The visitor must not
 * look at the parent's subplans.  A subplan's top node is given no parent.
 */
void
query_visit_nodes(PlanState *root, NodeVisitor visit)
{
	Visit top = {visit, NULL};

	foreach_ptr(PlanState, subplan, root->state->es_subplanstates)
	{
		if (subplan)
			visit_subtree(subplan, &top);
	}
	visit_subtree(root, &top);
}

static void
note_reference(PlanState *subplan, PlanState *user)
{
	NodeState *state = query_node_of(subplan);

	state->parent = user;
	state->references++;
}

static void
note_parent(PlanState *node, PlanState *parent)
{
	List	  *lists[] = {node->initPlan, node->subPlan};
	NodeState *state = query_node_of(node);

	if (parent)
		state->parent = parent;
	if (IsA(node, CteScanState))
		note_reference(((CteScanState *) node)->cteplanstate, node);
	for (size_t i = 0; i < lengthof(lists); i++)
	{
		foreach_node(SubPlanState, subplan, lists[i])
		{
			if (subplan->subplan->subLinkType != CTE_SUBLINK)
				note_reference(subplan->planstate, node);
		}
	}
}

/* This waits until someone asks, which a cached statement never does. */
static QueryState *
with_parents(QueryState *query)
{
	if (!query->knows_parents && query->root)
	{
		query_visit_nodes(query->root, note_parent);
		query->knows_parents = true;
	}
	return query;
}

/* NULL at the top, and where another extension's node is in the way. */
PlanState *
query_node_parent(PlanState *node)
{
	with_parents(query_state_of(node->state));
	return query_node_of(node)->parent;
}

/* NULL if it is not in this process's part of the plan. */
PlanState *
query_find_node(EState *estate, int number)
{
	return query_node_by_number(with_parents(query_state_of(estate)), number)
		->node;
}
