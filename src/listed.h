/*
 * listed.h
 *	  The list of what may run early, or twice.
 */
#ifndef PREFETCH_SCAN_LISTED_H
#define PREFETCH_SCAN_LISTED_H

#include "nodes/nodes.h"

/* What an expression on the list does besides computing a value. */
typedef enum Trait
{
	READS_SETTINGS = 1 << 0, /* such as TimeZone */
	DRAWS_UUID = 1 << 1,
	MAY_LEAK = 1 << 2,	/* it calls a function that is not leakproof */
	IS_COSTLY = 1 << 3, /* by the planner's estimate */
	RETURNS_SET = 1 << 4,
	IS_UNLISTED = 1 << 5, /* then the other traits are incomplete */
} Trait;

/* Vars, parameters, aggregates and subqueries count as values that are at hand. */
extern int expression_traits(Node *expression);

extern bool support_function_is_listed(Oid function, Oid type);

#endif
