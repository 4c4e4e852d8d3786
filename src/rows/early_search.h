/*
 * early_search.h
 *	  Works out the keys of a plan's index search before the scan runs.
 */
#ifndef PREFETCH_SCAN_EARLY_SEARCH_H
#define PREFETCH_SCAN_EARLY_SEARCH_H

#include "nodes/execnodes.h"

#include "am/probe.h"
#include "query/index_plan.h"

/* Whether some expressions can be evaluated early, and when. */
typedef struct EarlyExpressions
{
	bool	   may_fail;
	Bitmapset *params; /* executor parameters that they read */
} EarlyExpressions;

extern bool early_expressions_admit(EarlyExpressions *early, List *expressions,
									const Bitmapset *available);
extern bool early_expressions_are_ready(const EarlyExpressions *early,
										const EState *estate, bool may_fail);

typedef struct EarlySearch
{
	ProbeShape		 shape;
	List			*expressions; /* that give the keys their values */
	EarlyExpressions arguments;	  /* of those, and of the comparisons */
	bool			 comparisons_may_fail;
	ScanKey list_key; /* "= ANY", which the probes see as "="; or NULL */
	IndexRuntimeKeyInfo *runtime_keys;
	int					 runtime_key_count;
} EarlySearch;

extern EarlySearch *early_search_create(Relation heap, const IndexPlan *plan,
										const Bitmapset *available,
										bool			 runs_once);
extern void early_search_evaluate(EarlySearch *search, ExprContext *context);
extern int	early_search_begin(EarlySearch *search, ProbeTarget *target,
							   ProbeGroup *group, int max_matches);

#endif
