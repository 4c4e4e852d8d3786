/*
 * subqueries.h
 *	  Finds the correlated subqueries that a node runs, and the rows that feed them.
 */
#ifndef PREFETCH_SCAN_SUBQUERIES_H
#define PREFETCH_SCAN_SUBQUERIES_H

#include "rows/key_source.h"

typedef struct SubqueryUse
{
	const SubPlan *subplan;
	bool		   is_certain; /* it runs for every such row */
} SubqueryUse;

typedef struct NodeSubqueries
{
	List *of_input; /* those that run for the rows of its outer child */

	/* Those that run for its own rows, and where these can be held. */
	List	 *of_own_rows;
	HoldPoint point;
	List	 *early_conditions;
	bool	  covers_join_filter;
} NodeSubqueries;

extern bool subqueries_include(const Plan *plan, const Bitmapset *plan_ids);
extern NodeSubqueries subqueries_of(const PlanState *node);

#endif
