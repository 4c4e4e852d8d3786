/*
 * explain.h
 *	  What EXPLAIN shows for our nodes.
 */
#ifndef PREFETCH_SCAN_EXPLAIN_H
#define PREFETCH_SCAN_EXPLAIN_H

#include "compat.h"
#include "query/hints.h"
#include "query/index_plan.h"

extern void explain_index_plan(PlanState *node, const IndexPlan *plan,
							   const Counters *counters, List *ancestors,
							   ExplainState *es);
extern void explain_join_keys(const Counters *counters, ExplainState *es);
extern void explain_lookahead(const HintSummary *summary, Relation relation,
							  ExplainState *es);
extern void explain_node_lookahead(PlanState *node, Relation relation,
								   ExplainState *es);
extern void explain_init(void);

#endif
