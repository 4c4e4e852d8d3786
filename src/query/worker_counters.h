/*
 * worker_counters.h
 *	  Brings parallel workers' counters to the leader, for EXPLAIN ANALYZE.
 */
#ifndef PREFETCH_SCAN_WORKER_COUNTERS_H
#define PREFETCH_SCAN_WORKER_COUNTERS_H

#include "query/query_state.h"

extern void worker_counters_join_plan(QueryDesc *query);
extern void worker_counters_leave_plan(QueryState *query);
extern bool worker_counters_is_worker(const QueryState *query);
extern void worker_counters_send(QueryState *query);

#endif
