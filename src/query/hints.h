/*
 * hints.h
 *	  The record that each source of look-ahead keeps beside its plan node.
 */
#ifndef PREFETCH_SCAN_HINTS_H
#define PREFETCH_SCAN_HINTS_H

#include "counters.h"
#include "query/query_state.h"

typedef struct NodeHints NodeHints;

/* Any of the functions may be NULL. */
typedef struct HintMethods
{
	/* EXPLAIN shows the counters on a PrefetchJoinKeys, not on the node itself. */
	bool has_label;

	/* A FETCH has ended.  An idle cursor may hold no more pins than stock's. */
	void (*release_pins)(NodeHints *hints);

	/* The statement has ended; its nodes are still open.  Not called on error. */
	void (*end)(NodeHints *hints);

	/* EXPLAIN is about to read the counters and the limitation. */
	void (*before_explain)(NodeHints *hints, bool verbose);
} HintMethods;

/* A source embeds this in its own state, which lives in the query's memory. */
struct NodeHints
{
	const HintMethods *methods;
	PlanState		  *node;
	Counters		   counters;   /* of this process */
	const char		  *limitation; /* why it looks less far than it might */

	NodeHints *next_in_query;
	NodeHints *next_on_node;
	NodeHints *next_active;
	bool	   is_active;
};

/* Call while the executor starts, with a zeroed record. */
extern void hints_register(NodeHints *hints, PlanState *node,
						   const HintMethods *methods);
extern void hints_activate(NodeHints *hints);

/* Call in each ExecutorRun() in which pins may be taken, to have release_pins called. */
static inline void
hints_note_activity(NodeHints *hints)
{
	if (unlikely(!hints->is_active))
		hints_activate(hints);
}

static inline NodeHints *
hints_of_counters(Counters *counters)
{
	return (NodeHints *) ((char *) counters - offsetof(NodeHints, counters));
}

extern void hints_release_pins(QueryState *query);
extern void hints_end(QueryState *query);

/* What EXPLAIN shows on a node, or on its label. */
typedef struct HintSummary
{
	bool		exists;
	Counters	counters; /* of all processes */
	const char *limitation;
} HintSummary;

extern Counters	   hints_local_counters(const NodeState *state, bool of_label);
extern HintSummary hints_summary(PlanState *node, bool of_label, bool verbose);

#endif
