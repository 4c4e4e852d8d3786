/*
 * demand.h
 *	  How many of a node's rows the query is certain to ask for.
 */
#ifndef PREFETCH_SCAN_DEMAND_H
#define PREFETCH_SCAN_DEMAND_H

#include "nodes/execnodes.h"

#define ALL_ROWS PG_INT64_MAX

typedef struct Demand
{
	int64			  rows;	 /* or as many as there are */
	const LimitState *limit; /* the nearest that may end the query, if any */
} Demand;

extern int64 limit_rows_left(const LimitState *limit);

extern Demand demand_on_node(PlanState *node);

#endif
