/*
 * join_keys.h
 *	  The keys that a row gives to a join's inner side, or to subqueries.
 */
#ifndef PREFETCH_SCAN_JOIN_KEYS_H
#define PREFETCH_SCAN_JOIN_KEYS_H

#include "nodes/execnodes.h"

extern void join_keys_attach(PlanState *node);

#endif
