/*
 * uses.c
 *	  What an expression reaches through an index: subqueries and large values.
 *
 * A built-in function is taken to open its arguments, unless it is known not to.
 * A column that is only passed on, counted or tested for NULL is not opened.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/transam.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "keys/uses.h"
#include "tuning.h"

typedef enum Opening
{
	OPENS_NEVER,
	OPENS_PERHAPS,
	OPENS_START, /* of the value */
	OPENS_ALL,
} Opening;

typedef struct UseWalk
{
	const UseSearch *search;
	List			*found;
	Opening			 opening; /* of the value of the expression at hand */
	const Guard		*guard;
} UseWalk;

static bool find_uses(Node *node, UseWalk *walk);

static Opening
opening_by_function(Oid function)
{
	switch (function)
	{
		case F_COUNT_ANY:
		case F_NUM_NULLS:
		case F_NUM_NONNULLS:
		case F_OCTET_LENGTH_BYTEA:
		case F_OCTET_LENGTH_TEXT:
		case F_OCTET_LENGTH_BPCHAR:
		case F_LENGTH_BYTEA:
		case F_PG_COLUMN_SIZE:
		case F_PG_COLUMN_COMPRESSION:
		case F_PG_COLUMN_TOAST_CHUNK_ID:
		case F_PG_TYPEOF:
			return OPENS_NEVER;

		/* These may make do with the length, which the pointer has. */
		case F_TEXTEQ:
		case F_TEXTNE:
		case F_BYTEAEQ:
		case F_BYTEANE:
			return OPENS_PERHAPS;
		case F_SUBSTR_TEXT_INT4_INT4:
		case F_SUBSTRING_TEXT_INT4_INT4:
		case F_SUBSTR_BYTEA_INT4_INT4:
		case F_SUBSTRING_BYTEA_INT4_INT4:
		case F_LEFT:
		case F_STARTS_WITH:
			return OPENS_START;
		case F_LENGTH_TEXT:
		case F_CHAR_LENGTH_TEXT:
		case F_CHARACTER_LENGTH_TEXT:
			return pg_database_encoding_max_length() > 1 ? OPENS_ALL :
														   OPENS_NEVER;
		default:
			return function < FirstUnpinnedObjectId ? OPENS_ALL : OPENS_PERHAPS;
	}
}

/* What does the node do with the values of its operands? */
static Opening
opening_by(const Node *node, Opening of_result)
{
	switch (nodeTag(node))
	{
		case T_List:
		case T_RelabelType:
		case T_CoalesceExpr:
		case T_CaseExpr:
		case T_TargetEntry:
			return of_result;
		case T_FuncExpr:
			return opening_by_function(((const FuncExpr *) node)->funcid);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return opening_by_function(((const OpExpr *) node)->opfuncid);
		case T_ScalarArrayOpExpr:
			return opening_by_function(
				((const ScalarArrayOpExpr *) node)->opfuncid);
		case T_Aggref:
			return opening_by_function(((const Aggref *) node)->aggfnoid);
		case T_NullTest:
			return OPENS_NEVER;
		case T_SubPlan:
			return OPENS_PERHAPS;
		default:
			return OPENS_ALL;
	}
}

static Use *
add_use(UseWalk *walk, Use use)
{
	Use *added = palloc_object(Use);

	*added = use;
	added->guard = walk->guard;
	walk->found = lappend(walk->found, added);
	return added;
}

static void
note_column(UseWalk *walk, const Var *column)
{
	/* A whole row is made with its values in line. */
	Opening opening = column->varattno == InvalidAttrNumber ? OPENS_ALL :
															  walk->opening;
	Use		use = {.column = column,
				   .max_chunks = opening == OPENS_START ? EXTERN_TUPLES_PER_PAGE :
														  MAX_KEYS_AHEAD,
				   .needs_proof = opening == OPENS_PERHAPS};

	if (!walk->search->finds_values || opening == OPENS_NEVER ||
		column->varattno < 0 || get_typlen(column->vartype) != -1)
		return;

	foreach_ptr(Use, known, walk->found)
	{
		if (known->column && known->column->varno == column->varno &&
			known->column->varattno == column->varattno &&
			known->guard == NULL && known->max_chunks >= use.max_chunks &&
			known->needs_proof <= use.needs_proof)
			return;
	}
	add_use(walk, use);
}

static void
note_subquery(UseWalk *walk, const SubPlan *subplan)
{
	Use *use;

	foreach_ptr(Use, known, walk->found)
	{
		if (known->subplan && known->subplan->plan_id == subplan->plan_id &&
			known->guard == NULL)
			return;
	}
	use = add_use(walk, (Use){.subplan = subplan});
	foreach_ptr(Expr, argument, subplan->args)
		use->arguments = lappend(use->arguments, formula_create(argument));
}

/* What is walked from now on is evaluated only if the expression passes the test. */
static void
add_guard(UseWalk *walk, Expr *expression, int test)
{
	Guard *guard = palloc_object(Guard);

	*guard = (Guard){expression ? formula_create(expression) : NULL, test,
					 walk->guard};
	walk->guard = guard;
}

static void
find_uses_in_turn(List *operands, int test, UseWalk *walk)
{
	foreach_ptr(Expr, operand, operands)
	{
		find_uses((Node *) operand, walk);
		add_guard(walk, operand, test);
	}
}

/* The conditions of "CASE x WHEN" cannot be evaluated by themselves. */
static void
find_uses_in_case(const CaseExpr *choice, UseWalk *walk)
{
	find_uses((Node *) choice->arg, walk);
	foreach_node(CaseWhen, branch, choice->args)
	{
		Expr		*condition = choice->arg ? NULL : branch->expr;
		const Guard *outer = walk->guard;

		find_uses((Node *) branch->expr, walk);
		add_guard(walk, condition, IF_TRUE);
		find_uses((Node *) branch->result, walk);
		walk->guard = outer;
		add_guard(walk, condition, IF_NOT_TRUE);
	}
	find_uses((Node *) choice->defresult, walk);
}

static void
find_uses_in_operands(Node *node, UseWalk *walk)
{
	if (IsA(node, CaseExpr))
		find_uses_in_case((CaseExpr *) node, walk);
	else if (IsA(node, CoalesceExpr))
		find_uses_in_turn(((CoalesceExpr *) node)->args, IF_NULL, walk);
	else if (IsA(node, BoolExpr))
		find_uses_in_turn(((BoolExpr *) node)->args,
						  is_orclause(node) ? IF_NOT_TRUE : IF_NOT_FALSE, walk);
	else
		expression_tree_walker(node, find_uses, walk);
}

static bool
find_uses(Node *node, UseWalk *walk)
{
	UseWalk		   outer = *walk;
	const SubPlan *init_plan;

	/* An aggregate's arguments belong to other rows. */
	if (node == NULL || IsA(node, Const) || IsA(node, Aggref))
		return false;

	if (IsA(node, Var))
		note_column(walk, (Var *) node);
	else if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC &&
			 walk->search->init_plan_for &&
			 (init_plan = walk->search->init_plan_for(
				  walk->search->argument, ((Param *) node)->paramid)) != NULL)
		note_subquery(walk, init_plan);
	else
	{
		if (IsA(node, SubPlan) && ((SubPlan *) node)->parParam != NIL)
			note_subquery(walk, (SubPlan *) node);
		walk->opening = opening_by(node, outer.opening);
		find_uses_in_operands(node, walk);
		walk->opening = outer.opening;
		walk->guard = outer.guard;
	}
	return false;
}

/* For a condition or a target list, whose own results are not opened. */
List *
uses_in(Node *expression, const UseSearch *search)
{
	UseWalk walk = {search};

	find_uses(expression, &walk);
	return walk.found;
}

static bool
collect_aggregates(Node *node, List **found)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, collect_aggregates, found);
	*found = lappend(*found, node);
	return false;
}

List *
aggregates_in(Node *expression)
{
	List *found = NIL;

	collect_aggregates(expression, &found);
	return found;
}

/* Those that are evaluated for each row of the input. */
List *
uses_in_aggregates(List *expressions, const UseSearch *search)
{
	UseWalk walk = {search};
	List   *aggregates = aggregates_in((Node *) expressions);

	foreach_node(Aggref, aggregate, aggregates)
	{
		walk.guard = NULL;
		walk.opening = opening_by((Node *) aggregate, OPENS_NEVER);
		find_uses((Node *) aggregate->aggfilter, &walk);
		if (aggregate->aggfilter)
			add_guard(&walk, aggregate->aggfilter, IF_TRUE);
		find_uses((Node *) aggregate->args, &walk);
	}
	return walk.found;
}

/* For Vars that are handed to code that we cannot see into. */
List *
uses_in_arguments(List *columns)
{
	UseWalk walk = {&(UseSearch){true}, NIL, OPENS_PERHAPS};

	find_uses((Node *) columns, &walk);
	return walk.found;
}

/* The columns that may still be out of line, as Vars for the result row. */
List *
uses_in_result(List *target_list)
{
	List *columns = NIL;

	foreach_node(TargetEntry, entry, target_list)
	{
		const Node *value = (Node *) entry->expr;

		if (!entry->resjunk &&
			(IsA(value, Var) || IsA(value, RelabelType) ||
			 IsA(value, SubPlan)) &&
			get_typlen(exprType(value)) == -1)
			columns = lappend(columns,
							  makeVarFromTargetEntry(OUTER_VAR, entry));
	}
	return uses_in_arguments(columns);
}

/* For the planner: does the expression run one of these for each row? */
bool
calls_subplan(Node *expression, const Bitmapset *plan_ids)
{
	if (expression == NULL || IsA(expression, Var))
		return false;
	if (IsA(expression, SubPlan))
		return ((SubPlan *) expression)->parParam != NIL &&
			   bms_is_member(((SubPlan *) expression)->plan_id, plan_ids);
	return expression_tree_walker(expression, calls_subplan,
								  unconstify(Bitmapset *, plan_ids));
}

static bool
passes(const Guard *guard, Value value)
{
	switch (guard->test)
	{
		case IF_TRUE:
			return value_may_be_true(value);
		case IF_NOT_TRUE:
			return !value_may_be_true(value);
		case IF_NOT_FALSE:
			return value.isnull || DatumGetBool(value.datum);
		default:
			return value.isnull;
	}
}

/* The outer ones come first, since they may keep an inner one from failing. */
static bool
guard_allows(const Guard *guard, const Operands *operands, bool *is_guess)
{
	Value value;

	if (guard == NULL)
		return true;
	check_stack_depth();
	if (!guard_allows(guard->outer, operands, is_guess))
		return false;

	value = guard->formula && !*is_guess ?
				formula_test(guard->formula, operands) :
				UNKNOWN_VALUE;
	*is_guess |= !value.is_known;
	return !value.is_known || passes(guard, value);
}

bool
use_applies(const Use *use, const Operands *operands, bool *is_guess)
{
	*is_guess = false;
	return guard_allows(use->guard, operands, is_guess);
}
