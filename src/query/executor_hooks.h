/*
 * executor_hooks.h
 *	  Attaches look-ahead to a starting statement, and follows it to its end.
 */
#ifndef PREFETCH_SCAN_EXECUTOR_HOOKS_H
#define PREFETCH_SCAN_EXECUTOR_HOOKS_H

#include "query/query_state.h"

/*
 * The visitor is called for each node of each statement that may look ahead, in
 * the query's memory context, and also for a plain EXPLAIN.  Small cached
 * statements pay for it, so it should put off all that it can until a miss.
 */
extern void executor_hooks_init(NodeVisitor attach);

#endif
