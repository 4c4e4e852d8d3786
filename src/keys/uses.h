/*
 * uses.h
 *	  What an expression reaches through an index: subqueries and large values.
 */
#ifndef PREFETCH_SCAN_USES_H
#define PREFETCH_SCAN_USES_H

#include "nodes/primnodes.h"

#include "keys/forecast.h"
#include "keys/formula.h"

/* A condition under which part of an expression is evaluated, as in a CASE. */
typedef struct Guard
{
	Formula *formula; /* NULL if there is no telling */
	enum
	{
		IF_TRUE,
		IF_NOT_TRUE,
		IF_NOT_FALSE,
		IF_NULL,
	} test;
	const struct Guard *outer;
} Guard;

typedef struct Use
{
	Doubt		 doubt; /* of whether the value is opened at all */
	const Guard *guard;

	/* A correlated subquery, or a column whose out-of-line values are opened. */
	const SubPlan *subplan;
	const Var	  *column;

	/* For a subquery. */
	List *arguments; /* Formulas */

	/* For a column. */
	int		  max_chunks;
	bool	  needs_proof; /* the plan does not show that it is opened */
	bool	  is_proven;
	Oid		  toast_table;
	int64	  accesses_before;
	int64	  used_before; /* of its pages, when a FETCH began */
	UseRecord record;
} Use;

typedef struct UseSearch
{
	bool finds_values;

	/* The correlated InitPlan that sets a parameter, or NULL.  May be NULL itself. */
	const SubPlan *(*init_plan_for)(void *argument, int parameter);
	void *argument;
} UseSearch;

extern List *uses_in(Node *expression, const UseSearch *search);
extern List *uses_in_aggregates(List *expressions, const UseSearch *search);
extern List *uses_in_arguments(List *columns);
extern List *uses_in_result(List *target_list);
extern List *aggregates_in(Node *expression);
extern bool	 calls_subplan(Node *expression, const Bitmapset *plan_ids);

/* False if the guards rule the use out.  Sets *is_guess if they might. */
extern bool use_applies(const Use *use, const Operands *operands,
						bool *is_guess);

#endif
