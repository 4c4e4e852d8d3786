/*
 * marks.h
 *	  What the planner hook tells the executor about a stock plan node.
 *
 * A mark is a high bit of plan_node_id.  Core only needs the ids to differ, and
 * they survive being copied, cached and sent to parallel workers.
 */
#ifndef PREFETCH_SCAN_MARKS_H
#define PREFETCH_SCAN_MARKS_H

#include "nodes/plannodes.h"

#define FIRST_MARK (1 << 24)

typedef enum PlanMark
{
	/* The top of a statement, or of a worker's part, that may look ahead. */
	MARK_ROOT = FIRST_MARK,

	/* A nested loop that searches an index for each of its outer rows. */
	MARK_JOIN = FIRST_MARK << 1,

	/* A node that runs subqueries which search an index for each of its rows. */
	MARK_SUBQUERIES = FIRST_MARK << 2,

	/* A root whose statement reads a table that keeps much out of line. */
	MARK_TOAST = FIRST_MARK << 3,
} PlanMark;

/* For the nodes that we add at run time. */
#define UNUSED_PLAN_NODE_ID (FIRST_MARK << 6)

static inline void
plan_set_mark(Plan *plan, PlanMark mark)
{
	plan->plan_node_id |= mark;
}

static inline bool
plan_has_mark(const Plan *plan, PlanMark mark)
{
	return (plan->plan_node_id & mark) != 0;
}

/* Stock's id, which counts from 0 through the statement and its subplans. */
static inline int
plan_number(const Plan *plan)
{
	return plan->plan_node_id & (FIRST_MARK - 1);
}

#endif
