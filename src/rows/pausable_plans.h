/*
 * pausable_plans.h
 *	  Which plans can be paused in the search for their next row.
 */
#ifndef PREFETCH_SCAN_PAUSABLE_PLANS_H
#define PREFETCH_SCAN_PAUSABLE_PLANS_H

#include "nodes/execnodes.h"

extern PlanState *pausable_source_of(PlanState *node);

#endif
