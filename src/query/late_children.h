/*
 * late_children.h
 *	  Attaches look-ahead to nodes that do not exist yet when the executor starts.
 */
#ifndef PREFETCH_SCAN_LATE_CHILDREN_H
#define PREFETCH_SCAN_LATE_CHILDREN_H

#include "query/query_state.h"

extern void late_children_attach(PlanState *node, NodeVisitor attach);

#endif
