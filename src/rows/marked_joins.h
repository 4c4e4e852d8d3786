/*
 * marked_joins.h
 *	  Puts PrefetchJoinKeys under the nested loops that the planner marked.
 */
#ifndef PREFETCH_SCAN_MARKED_JOINS_H
#define PREFETCH_SCAN_MARKED_JOINS_H

#include "nodes/plannodes.h"

/* Our plan_node_ids start here, clear of stock's, which count from 0. */
#define FIRST_NEW_ID (1 << 24)

extern void mark_join(NestLoop *join, int *next_id);
extern void marked_joins_init(void);

#endif
