/*
 * appends.h
 *	  The nodes that pass on the rows of a list of children, TimescaleDB's included.
 */
#ifndef PREFETCH_SCAN_APPENDS_H
#define PREFETCH_SCAN_APPENDS_H

#include "nodes/execnodes.h"

#include "tuning.h"

/* Another extension's node below which we may act.  Its custom_plans are the children. */
extern bool is_known_parent(const Plan *plan);
extern bool may_exclude_chunks(const Plan *plan);

/* Any node may be asked; all but Append, MergeAppend and known parents have none. */
extern int		  append_child_count(const PlanState *node);
extern PlanState *append_child(const PlanState *node, int position);
extern int		  append_position_after(const PlanState *node, int position);

/* Where a look at each of many children would show, these stand for the rest. */
static inline bool
is_sampled_child(int position)
{
	return position < CHILDREN_PER_CHECK || position % CHILDREN_PER_CHECK == 0;
}

#endif
