/*
 * subquery_keys.h
 *	  Join keys that are the results of subqueries, or of users' functions.
 */
#ifndef PREFETCH_SCAN_SUBQUERY_KEYS_H
#define PREFETCH_SCAN_SUBQUERY_KEYS_H

#include "nodes/execnodes.h"

extern void subquery_keys_attach(NestLoopState *join);

#endif
