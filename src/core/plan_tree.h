/*
 * plan_tree.h
 *	  What we change in a running plan's tree, and read of its Appends.
 */
#ifndef PREFETCH_SCAN_PLAN_TREE_H
#define PREFETCH_SCAN_PLAN_TREE_H

#include "access/parallel.h"
#include "nodes/execnodes.h"

/* Only once no node will run again: the host expects its own child's rows. */
static inline void
insert_above_outer_child(PlanState *host, PlanState *node)
{
	outerPlanState(node) = outerPlanState(host);
	outerPlanState(host) = node;
}

/* No expression refers to it, so it never runs, but core's walkers visit it. */
static inline SubPlanState *
add_idle_subplan(PlanState *host, PlanState *node)
{
	SubPlanState *entry = makeNode(SubPlanState);

	entry->planstate = node;
	entry->subplan = makeNode(SubPlan);
	entry->subplan->subLinkType = CTE_SUBLINK;
	host->subPlan = lappend(host->subPlan, entry);
	return entry;
}

static inline void
remove_idle_subplan(PlanState *host, SubPlanState *entry)
{
	host->subPlan = list_delete_ptr(host->subPlan, entry);
}

/* Of an Append or a MergeAppend.  Negative if pruning has left no further child. */
static inline int
next_unpruned_child(const PlanState *node, int position)
{
	const AppendState *append = (const AppendState *) node;

	if (IsA(node, MergeAppendState))
		return bms_next_member(
			((const MergeAppendState *) node)->ms_valid_subplans, position);

	/* A parallel leader starts at the far end from its workers. */
	if (append->as_pstate && !IsParallelWorker())
		return bms_prev_member(append->as_valid_subplans, position);
	return bms_next_member(append->as_valid_subplans, position);
}

#endif
