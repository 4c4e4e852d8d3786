/*
 * inner_side.h
 *	  The index searches that a plan makes when it is run for a row.
 */
#ifndef PREFETCH_SCAN_INNER_SIDE_H
#define PREFETCH_SCAN_INNER_SIDE_H

#include "executor/execPartition.h"

#include "rows/chunk_exclusion.h"
#include "rows/early_search.h"
#include "rows/inner_history.h"

/* A scan, or an Append with a step, or NULL, for each of its children. */
typedef struct InnerStep
{
	bool is_certain; /* it runs whenever the inner side does */

	ScanState *scan;
	int		   certain_matches; /* that it reads, if there are that many */
	List	  *index_plans;		/* several under a BitmapOr or BitmapAnd */
	List	  *searches;		/* for those; see inner_step_searches() */
	int		   first_target;	/* numbers them through the inner side */

	/* For a scan that a ChunkAppend may skip. */
	ChunkExclusion *exclusion;
	bool keys_are_certain; /* to be evaluated, even if it does not run */

	List				*children;
	PartitionPruneState *pruning;
	EarlyExpressions	 pruning_keys;
} InnerStep;

/* A join's inner plan, or a subquery's. */
typedef struct InnerSide
{
	PlanState	 *root;
	bool		  runs_once; /* so it has no history */
	InnerStep	 *step;		 /* NULL if it makes no search that can be probed */
	int			  target_count;
	InnerHistory *history;
	List		 *subqueries; /* SubPlans in it that need only its parameters */
} InnerSide;

extern InnerSide *inner_side_of(PlanState *root, bool takes_all_rows);
extern InnerSide *inner_side_for_one_run(PlanState *root, int rows);
extern List		 *inner_step_searches(const InnerSide *side, InnerStep *step);

#endif
