/*
 * subqueries.h
 *	  Finds the correlated subqueries that a node runs for every row.
 */
#ifndef PREFETCH_SCAN_SUBQUERIES_H
#define PREFETCH_SCAN_SUBQUERIES_H

#include "nodes/plannodes.h"

extern List *subqueries_for_every_row(Plan *host, const Bitmapset *candidates,
									  int *first_qual);

#endif
