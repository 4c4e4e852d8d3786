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

/* Of fetching a node's rows early, from its second on. */
extern Risk risk_of_output(PlanState *node);
extern Risk risk_of_unfiltered_rows(PlanState *node);

/* Of running an expression early: the plan's own, or a copy that we compile. */
extern Risk risk_of_expression(EState *estate, Node *expression);
extern Risk risk_of_compiling(Node *expression);

extern bool statement_has_effects(EState *estate);
extern bool any_param_is_pending(const EState *estate, const Bitmapset *params);

#endif
