/*
 * formula.h
 *	  A private copy of an expression, worked out for a hint.
 */
#ifndef PREFETCH_SCAN_FORMULA_H
#define PREFETCH_SCAN_FORMULA_H

#include "nodes/params.h"
#include "nodes/primnodes.h"

#include "keys/row.h"

typedef struct Formula Formula;

/* Where the values of Vars, executor parameters, aggregates and subqueries come from. */
typedef struct Operands
{
	Value (*read)(const struct Operands *self, const Expr *operand);
	ParamListInfo parameters;
	bool		  must_not_leak; /* the row may be one that a policy hides */
} Operands;

extern Formula *formula_create(Expr *expression);
extern Oid		formula_type(const Formula *formula);
extern bool		formula_is_listed(Formula *formula);
extern bool		formula_is_testable(Formula *formula);
extern Value	formula_evaluate(Formula *formula, const Operands *operands);
extern Value formula_evaluate_once(Expr *expression, const Operands *operands);
extern Value formula_test(Formula *formula, const Operands *operands);
extern Expr *formula_plan(Node *stored);

/* For a condition's result. */
static inline bool
value_may_be_true(Value value)
{
	return !value.is_known || (!value.isnull && DatumGetBool(value.datum));
}

#endif
