/*
 * demand.h
 *	  How many of a node's rows the query is certain to ask for.
 */
#ifndef PREFETCH_SCAN_DEMAND_H
#define PREFETCH_SCAN_DEMAND_H

#include "nodes/execnodes.h"

typedef struct Demand
{
	int64			  rows;	   /* PG_INT64_MAX for all of them */
	LimitState		 *limit;   /* that the figure comes from, if any */
	const LimitState *ceiling; /* a LIMIT that a cursor may or may not reach */
} Demand;

extern int64  limit_rows_left(const LimitState *limit);
extern Demand demand_for(const List *path);

#endif
