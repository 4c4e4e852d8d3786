/*
 * query_state.h
 *	  What we keep beside one execution of a statement.
 */
#ifndef PREFETCH_SCAN_QUERY_STATE_H
#define PREFETCH_SCAN_QUERY_STATE_H

#include "executor/execdesc.h"

#include "query/marks.h"

/* What we keep beside one plan node.  Each file looks after its own fields. */
typedef struct NodeState
{
	PlanState *node;
	PlanState *parent;	   /* of a subplan's top node, one that runs it */
	int		   references; /* to a subplan's top node */

	struct Interceptor *interceptor; /* the outermost */

	struct NodeHints *hints;
	struct Counters	 *from_workers;

	/* For the look-ahead of its keys, its large values and its writes; or NULL. */
	struct NodeHints *key_hints;
	struct NodeHints *value_hints;
	struct Write	 *write;
	struct Stage	 *stage;
	struct Subquery	 *subquery; /* of which this is the top node */

	/* For seeing its coming rows. */
	struct RowQueue	 *queue;
	struct Source	 *source;
	struct BitmapRun *bitmap_run;
	bool			  is_source_known;
	bool			  counts_rows;
	bool			  has_inner_checkpoint;
	int				  running_chunk;
	int64			  rows_returned;
} NodeState;

typedef struct QueryState
{
	EState			*estate;
	PlanState		*root; /* NULL until the executor has started */
	const QueryDesc *descriptor;
	bool			 has_ended;

	/* The ExecutorRun() call that is under way. */
	bool   is_running;
	uint64 rows_requested; /* 0 for all */

	struct NodeHints *hints;
	struct NodeHints *active_hints; /* those that have run in this call */
	List			 *carriers;		/* see worker_counters.c */

	/* What the look-ahead for keys shares. */
	struct Forecaster *forecaster; /* NULL until the first miss */
	Size			   held_bytes;
	int				   searches;
	const SubPlan	 **init_plans; /* by the parameters that they set */

	/* Answers that are worked out when they are first needed. */
	bool knows_hidden_rows;
	bool has_hidden_rows;
	bool knows_writes;
	bool may_write;

	/* For query_state.c alone. */
	NodeState			**nodes; /* by plan_number() */
	int					  node_capacity;
	bool				  knows_parents;
	MemoryContextCallback cleanup;
} QueryState;

extern QueryState *query_state_find(const EState *estate);
extern QueryState *query_state_of(EState *estate);

extern NodeState *query_node_by_number(QueryState *query, int number);
extern NodeState *query_node_of(PlanState *node);
extern PlanState *query_node_parent(PlanState *node);
extern PlanState *query_find_node(EState *estate, int number);

typedef void (*NodeVisitor)(PlanState *node, PlanState *parent);

extern void query_visit_nodes(PlanState *root, NodeVisitor visit);
extern void query_visit_subtree(PlanState *node, PlanState *parent,
								NodeVisitor visit);

/* Only for query_node_known(). */
extern QueryState *latest_query_state;

/* For a node that query_node_of() has seen.  This runs for every row. */
static inline NodeState *
query_node_known(const PlanState *node)
{
	const QueryState *query = latest_query_state;

	if (unlikely(query == NULL || query->estate != node->state))
		query = query_state_find(node->state);
	return query->nodes[plan_number(node->plan)];
}

#endif
