/*
 * risk.h
 *	  Whether anyone could tell that part of a plan was run early.
 */
#ifndef PREFETCH_SCAN_RISK_H
#define PREFETCH_SCAN_RISK_H

#include "nodes/execnodes.h"

/* From harmless to forbidding. */
typedef enum Risk
{
	RISK_NONE,
	RISK_OF_ERROR, /* so only for rows that are certain to be needed */
	RISK_OF_EFFECTS,
} Risk;

/* What else a statement that writes has to know. */
typedef enum Trait
{
	DRAWS_VALUES = 1 << 0,	 /* from a sequence or a random generator */
	READS_SETTINGS = 1 << 1, /* or whatever else a stable function may read */
	RUNS_USER_CODE = 1 << 2, /* that is not leakproof */
	READS_TABLES = 1 << 3,
	SEES_WRITES = 1 << 4, /* in spite of its snapshot, as through xmax */
} Trait;

typedef struct Hazards
{
	Risk risk; /* of all but the values that it draws */
	int	 traits;
} Hazards;

/* Of fetching a node's rows early, from its second on. */
extern Risk risk_of_output(PlanState *node);
extern Risk risk_of_unfiltered_rows(PlanState *node);

/* Of running an expression early: the plan's own, or a copy that we compile. */
extern Risk risk_of_expression(EState *estate, Node *expression);
extern Risk risk_of_compiling(Node *expression);

/* The same in more detail.  The traits may be incomplete at RISK_OF_EFFECTS. */
extern Hazards hazards_of_output(PlanState *node);
extern Hazards hazards_of_expression(EState *estate, Node *expression);
extern Hazards hazards_of_compiling(Node *expression);

extern bool function_may_be_observed(Oid function);
extern bool statement_has_effects(EState *estate);
extern bool any_param_is_pending(const EState *estate, const Bitmapset *params);

#endif
