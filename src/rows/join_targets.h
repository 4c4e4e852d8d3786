/*
 * join_targets.h
 *	  Works out which B-tree searches an outer row is going to cause.
 */
#ifndef PREFETCH_SCAN_JOIN_TARGETS_H
#define PREFETCH_SCAN_JOIN_TARGETS_H

#include "nodes/execnodes.h"

#include "rows/early_pull.h"
#include "rows/key_probes.h"

typedef struct JoinTargets
{
	EState	  *estate;
	Relation   first_index; /* NULL if there is nothing to probe */
	PullRisk   risk;		/* of working out the keys early */
	Bitmapset *live_params; /* that the keys read */

	/* The rest is private. */
	List		*consumers;
	ExprContext *context;
} JoinTargets;

extern void join_targets_init(JoinTargets *targets, EState *estate);
extern void join_targets_add_join(JoinTargets *targets, NestLoopState *join,
								  bool keys_may_fail);
extern void join_targets_add_subplan(JoinTargets  *targets,
									 SubPlanState *subplan);
extern void join_targets_probe(JoinTargets *targets, TupleTableSlot *row,
							   KeyProbes *probes, RowProbes *row_probes);

#endif
