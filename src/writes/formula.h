/*
 * formula.h
 *	  An expression that is worked out for a hint, if nobody can tell.
 */
#ifndef PREFETCH_SCAN_FORMULA_H
#define PREFETCH_SCAN_FORMULA_H

#include "nodes/execnodes.h"

#include "writes/row.h"

typedef struct Formula Formula;

extern Expr	   *formula_plan(Node *stored);
extern Formula *formula_create(Expr *expression);
extern bool		formula_evaluate(Formula *formula, ExprContext *context,
								 const Row *own, const Row *inner,
								 NullableDatum *result);

#endif
