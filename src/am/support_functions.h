/*
 * support_functions.h
 *	  Which comparisons can be run early without the risk of an error.
 */
#ifndef PREFETCH_SCAN_SUPPORT_FUNCTIONS_H
#define PREFETCH_SCAN_SUPPORT_FUNCTIONS_H

#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "utils/lsyscache.h"

/*
 * For a function that compares or hashes values on behalf of an operator class.
 * Core's accept every value of their type, but those for arrays, ranges and
 * records call the elements' function, which may be anyone's, or missing.
 */
static inline bool
comparison_cannot_fail(Oid function)
{
	Oid *types;
	int	 count;

	if (get_func_leakproof(function))
		return true;
	if (function >= FirstUnpinnedObjectId)
		return false;
	get_func_signature(function, &types, &count);
	return types[0] == ANYENUMOID || get_typtype(types[0]) != 'p';
}

#endif
