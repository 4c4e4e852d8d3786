/*
 * next_children.h
 *	  Makes the index searches of an Append's next children side by side.
 */
#ifndef PREFETCH_SCAN_NEXT_CHILDREN_H
#define PREFETCH_SCAN_NEXT_CHILDREN_H

#include "nodes/execnodes.h"

/* For any node of a starting statement. */
extern void next_children_attach(PlanState *node);

#endif
