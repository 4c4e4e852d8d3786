/*
 * key_checkpoints.h
 *	  Puts checkpoints where rows lead to joins, subqueries and large values.
 */
#ifndef PREFETCH_SCAN_KEY_CHECKPOINTS_H
#define PREFETCH_SCAN_KEY_CHECKPOINTS_H

#include "nodes/execnodes.h"

/* For any node of a starting statement. */
extern void key_checkpoints_attach(PlanState *node);

#endif
