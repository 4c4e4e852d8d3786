/*
 * join_keys.h
 *	  The PrefetchJoinKeys node.
 */
#ifndef PREFETCH_SCAN_JOIN_KEYS_H
#define PREFETCH_SCAN_JOIN_KEYS_H

#include "nodes/extensible.h"

/*
 * Its input is its left tree.  Under a nested loop it passes the input's slot on
 * as it is, and custom_private is NIL.  Otherwise that lists the plan_ids of the
 * correlated subqueries, in its own filter or target list, for which it looks
 * ahead.
 */
extern const CustomScanMethods join_keys_methods;

extern void		   join_keys_init(void);
extern PlanState  *join_keys_above(PlanState *input, CustomScan *plan);
extern int		   join_keys_buffered_rows(const PlanState *state);
extern CustomScan *join_keys_plan(Plan *input, int id);

static inline bool
is_join_keys(const Plan *plan)
{
	return IsA(plan, CustomScan) &&
		   ((const CustomScan *) plan)->methods == &join_keys_methods;
}

#endif
