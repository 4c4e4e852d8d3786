/*
 * formula.c
 *	  A private copy of an expression, worked out for a hint.
 *
 * All that the expression reads becomes a column of a slot of our own:
 *
 *	o.day + $3 > (SubPlan 1)	  becomes	  column1 + column2 > column3
 *
 * So no slot, parameter or subplan of the real plan is touched.  The result is
 * unknown if an operand is, or if the expression is not on the list.  It may
 * raise an error, so it runs only under try_work_for_hint().
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"

#include "keys/formula.h"
#include "listed.h"

struct Formula
{
	Expr *expression;
	bool  is_compiled; /* not before it is needed, as most never are */

	int				traits;
	List		   *operands;
	TupleTableSlot *slot;
	ExprState	   *state;
	ExprContext	   *context;
};

static bool
is_operand(const Node *node)
{
	return IsA(node, Var) || IsA(node, Aggref) || IsA(node, SubPlan) ||
		   IsA(node, Param);
}

/* It lives in the current memory context, and the expression has to last as long. */
Formula *
formula_create(Expr *expression)
{
	Formula *formula = palloc0_object(Formula);

	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	formula->expression = expression;
	return formula;
}

Oid
formula_type(const Formula *formula)
{
	return exprType((Node *) formula->expression);
}

static Node *
replace_operands(Node *node, Formula *formula)
{
	if (node == NULL || !is_operand(node))
		return expression_tree_mutator(node, replace_operands, formula);

	formula->operands = lappend(formula->operands, node);
	return (Node *) makeVar(1, (AttrNumber) list_length(formula->operands),
							exprType(node), exprTypmod(node),
							exprCollation(node), 0);
}

static bool
traits_allow_peeking(int traits)
{
	return !(traits & (IS_UNLISTED | DRAWS_UUID | RETURNS_SET));
}

/* With no parent, these few evaluations are not compiled by JIT. */
static void
compile(Formula *formula)
{
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(formula));
	Node *copy;

	formula->traits = expression_traits((Node *) formula->expression);
	if (traits_allow_peeking(formula->traits))
	{
		copy = replace_operands((Node *) formula->expression, formula);
		if (list_length(formula->operands) <= MaxTupleAttributeNumber)
		{
			formula->slot = MakeSingleTupleTableSlot(ExecTypeFromExprList(
														 formula->operands),
													 &TTSOpsVirtual);
			formula->state = ExecInitExpr((Expr *) copy, NULL);
			formula->context = makeNode(ExprContext);
			formula->context->ecxt_scantuple = formula->slot;
			formula->context->ecxt_per_query_memory = CurrentMemoryContext;
		}
	}
	formula->is_compiled = true;
	MemoryContextSwitchTo(caller);
}

static inline bool
is_bare_value(const Formula *formula)
{
	return IsA(formula->expression, Const) ||
		   is_operand((Node *) formula->expression);
}

bool
formula_is_listed(Formula *formula)
{
	if (is_bare_value(formula))
		return true;
	if (!formula->is_compiled)
		compile(formula);
	return formula->state != NULL;
}

/* A value that a function is given must not be one that it may change in place. */
static Value
bound_parameter(ParamListInfo parameters, const Param *parameter)
{
	ParamExternData		   workspace;
	const ParamExternData *bound;
	int16				   length;
	bool				   by_value;

	if (parameters == NULL || parameter->paramid < 1 ||
		parameter->paramid > parameters->numParams)
		return UNKNOWN_VALUE;
	bound = parameters->paramFetch ?
				parameters->paramFetch(parameters, parameter->paramid, true,
									   &workspace) :
				&parameters->params[parameter->paramid - 1];
	if (bound->ptype != parameter->paramtype)
		return UNKNOWN_VALUE;

	get_typlenbyval(bound->ptype, &length, &by_value);
	if (!bound->isnull && length == -1 &&
		VARATT_IS_EXTERNAL_NON_EXPANDED(DatumGetPointer(bound->value)) &&
		!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(bound->value)))
		return UNKNOWN_VALUE;
	return KNOWN_VALUE(MakeExpandedObjectReadOnly(bound->value, bound->isnull,
												  length),
					   bound->isnull);
}

static inline Value
read_operand(const Operands *operands, const Expr *operand)
{
	return IsA(operand, Param) &&
				   ((const Param *) operand)->paramkind == PARAM_EXTERN ?
			   bound_parameter(operands->parameters, (const Param *) operand) :
			   operands->read(operands, operand);
}

static bool
only_tests_for_null(const Formula *formula)
{
	const NullTest *test = (NullTest *) formula->expression;

	return IsA(test, NullTest) && !test->argisrow &&
		   is_operand((Node *) test->arg);
}

static bool
load_operands(Formula *formula, const Operands *operands)
{
	TupleTableSlot *slot = ExecClearTuple(formula->slot);

	foreach_ptr(Expr, operand, formula->operands)
	{
		int	  i = foreach_current_index(operand);
		Value value = read_operand(operands, operand);

		if (!value.is_known ||
			(value_is_out_of_line(
				 value, TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen) &&
			 !only_tests_for_null(formula)))
			return false;
		slot->tts_values[i] = value.datum;
		slot->tts_isnull[i] = value.isnull;
	}
	ExecStoreVirtualTuple(slot);
	return true;
}

/* The result is in the current memory context, or where an operand is. */
Value
formula_evaluate(Formula *formula, const Operands *operands)
{
	const Const *constant = (Const *) formula->expression;
	Value		 result = {.is_known = true};

	if (IsA(constant, Const))
		return KNOWN_VALUE(constant->constvalue, constant->constisnull);
	if (is_operand((Node *) formula->expression))
		return read_operand(operands, formula->expression);

	if (!formula_is_listed(formula) ||
		(operands->must_not_leak && (formula->traits & MAY_LEAK)) ||
		!load_operands(formula, operands))
		return UNKNOWN_VALUE;

	formula->context->ecxt_per_tuple_memory = CurrentMemoryContext;

	result.datum = ExecEvalExpr(formula->state, formula->context,
								&result.isnull);
	return result;
}

/* For an expression that has no use beyond this row, as in a VALUES list. */
Value
formula_evaluate_once(Expr *expression, const Operands *operands)
{
	const Const *constant = (Const *) expression;

	return IsA(constant, Const) ?
			   KNOWN_VALUE(constant->constvalue, constant->constisnull) :
			   formula_evaluate(formula_create(expression), operands);
}

/* Running a costly condition twice would take longer than it saves. */
bool
formula_is_testable(Formula *formula)
{
	return formula_is_listed(formula) && !(formula->traits & IS_COSTLY);
}

/* For a condition.  Whether a hidden row passes must not show in the count of keys. */
Value
formula_test(Formula *formula, const Operands *operands)
{
	if (!formula_is_testable(formula) || operands->must_not_leak)
		return UNKNOWN_VALUE;
	return formula_evaluate(formula, operands);
}

/*
 * Makes an expression from the catalogs fit for formula_create().  Planning calls
 * functions too, so one that is not on the list is left as it is.
 */
Expr *
formula_plan(Node *stored)
{
	return stored && traits_allow_peeking(expression_traits(stored)) ?
			   expression_planner((Expr *) stored) :
			   (Expr *) stored;
}
