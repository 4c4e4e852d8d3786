/*
 * formula.c
 *	  An expression that is worked out for a hint, if nobody can tell.
 *
 * Stock may never evaluate it for this row: a trigger may change the row first,
 * or a constraint reject it.  So only built-in or leakproof immutable functions
 * are run, and an error just leaves the result unknown.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"

#include "query/risk.h"
#include "writes/formula.h"
#include "writes/trap.h"

/* A row that the expression reads. */
typedef struct Operand
{
	Bitmapset	   *columns;
	TupleTableSlot *slot;
} Operand;

struct Formula
{
	ExprState *state; /* NULL if it must not run early */
	bool	   may_fail;
	Operand	   own;
	Operand	   inner;
};

typedef struct Evaluation
{
	ExprState	  *state;
	ExprContext	  *context;
	NullableDatum *result;
} Evaluation;

/* Returns whether it needs more than columns and the statement's parameters. */
static bool
collect_columns(Node *node, Formula *formula)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
	{
		const Var *var = (const Var *) node;
		Operand	  *operand = var->varno == INNER_VAR ? &formula->inner :
													   &formula->own;

		if (var->varattno <= 0 || var->varno == OUTER_VAR)
			return true;
		operand->columns = bms_add_member(operand->columns, var->varattno);
	}
	if (IsA(node, Param) && ((const Param *) node)->paramkind != PARAM_EXTERN)
		return true;
	return expression_tree_walker(node, collect_columns, formula);
}

static bool
is_text_search(Oid function, void *unused)
{
	Oid type = get_func_rettype(function);

	return type == TSVECTOROID || type == TSQUERYOID;
}

/* Its functions send notices, as about a word that is too long, and are slow. */
static bool
uses_text_search(Node *node, void *unused)
{
	return node && (check_functions_in_node(node, is_text_search, unused) ||
					expression_tree_walker(node, uses_text_search, unused));
}

static bool
may_run(Node *expression, Hazards hazards)
{
	return hazards.risk != RISK_OF_EFFECTS && hazards.traits == 0 &&
		   !uses_text_search(expression, NULL);
}

/*
 * Makes an expression from the catalogs fit for formula_create().  Planning calls
 * functions too, so one that would be refused is left as it is.
 */
Expr *
formula_plan(Node *stored)
{
	return stored && may_run(stored, hazards_of_compiling(stored)) ?
			   expression_planner((Expr *) stored) :
			   (Expr *) stored;
}

/* It lives in the current memory context, which evaluating it also uses. */
Formula *
formula_create(Expr *expression)
{
	Formula *formula = palloc0_object(Formula);
	Hazards	 hazards = hazards_of_compiling((Node *) expression);

	formula->may_fail = hazards.risk != RISK_NONE;
	if (may_run((Node *) expression, hazards) &&
		!collect_columns((Node *) expression, formula))
		formula->state = ExecInitExpr(expression, NULL);
	return formula;
}

/* Returns false if a column that is needed is unknown. */
static bool
load_operand(Operand *operand, const Row *row)
{
	if (operand->columns == NULL)
		return true;
	if (operand->slot == NULL)
		operand->slot =
			MakeSingleTupleTableSlot(CreateTupleDescCopy(row->descriptor),
									 &TTSOpsVirtual);
	ExecClearTuple(operand->slot);
	for (int column = 0;
		 (column = bms_next_member(operand->columns, column)) >= 0;)
	{
		if (!row->is_known[column - 1])
			return false;
		operand->slot->tts_values[column - 1] = row->values[column - 1];
		operand->slot->tts_isnull[column - 1] = row->isnull[column - 1];
	}
	ExecStoreVirtualTuple(operand->slot);
	return true;
}

static void
evaluate(void *argument)
{
	Evaluation *run = argument;

	run->result->value = ExecEvalExpr(run->state, run->context,
									  &run->result->isnull);
}

/* A function that fails may leave catalog entries pinned. */
static bool
try_to_evaluate(Evaluation *run)
{
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(caller, "prefetch_scan");
	bool		  failed;

	CurrentResourceOwner = owner;
	failed = trap_data_error(evaluate, run) != NULL;
	CurrentResourceOwner = caller;
	for (int phase = RESOURCE_RELEASE_BEFORE_LOCKS;
		 phase <= RESOURCE_RELEASE_AFTER_LOCKS; phase++)
		ResourceOwnerRelease(owner, phase, !failed, false);
	ResourceOwnerDelete(owner);
	return !failed;
}

/* Returns whether the result is known.  INNER_VAR refers to the inner row. */
bool
formula_evaluate(Formula *formula, ExprContext *context, const Row *own,
				 const Row *inner, NullableDatum *result)
{
	Evaluation run = {formula->state, context, result};

	if (formula->state == NULL || !load_operand(&formula->own, own) ||
		!load_operand(&formula->inner, inner))
		return false;
	context->ecxt_scantuple = formula->own.slot;
	context->ecxt_innertuple = formula->inner.slot;
	if (formula->may_fail)
		return try_to_evaluate(&run);
	evaluate(&run);
	return true;
}
