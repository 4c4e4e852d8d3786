/*
 * opened_columns.c
 *	  The columns whose out-of-line values an expression is going to fetch.
 *
 * A function is taken to open its arguments, unless it is known not to.  A column
 * that is only passed on, counted or tested for NULL is not opened.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "query/expressions.h"
#include "toast/opened_columns.h"

typedef enum Opening
{
	OPENS_NEVER,
	OPENS_SOMETIMES,
	OPENS_ALWAYS,
} Opening;

typedef struct Search
{
	OpenedColumns found;
	Opening		  opening; /* of the value of the expression at hand */
	bool		  is_certain;
} Search;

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
			return OPENS_SOMETIMES;
		case F_LENGTH_TEXT:
		case F_CHAR_LENGTH_TEXT:
		case F_CHARACTER_LENGTH_TEXT:
			return pg_database_encoding_max_length() > 1 ? OPENS_ALWAYS :
														   OPENS_NEVER;
		default:
			return OPENS_ALWAYS;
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
		case T_CaseWhen:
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
			return OPENS_SOMETIMES;
		default:
			return OPENS_ALWAYS;
	}
}

static bool
is_toastable(const Var *column)
{
	return column->varattno >= 0 && get_typlen(column->vartype) == -1;
}

static void
note_column(Search *search, Var *column)
{
	/* A whole row is made with its values in line. */
	Opening opening = column->varattno == InvalidAttrNumber ? OPENS_ALWAYS :
															  search->opening;
	List  **list = opening == OPENS_ALWAYS && search->is_certain ?
					   &search->found.always :
					   &search->found.sometimes;

	if (opening == OPENS_NEVER || !is_toastable(column))
		return;
	foreach_node(Var, known, *list)
	{
		if (known->varno == column->varno &&
			known->varattno == column->varattno)
			return;
	}
	*list = lappend(*list, column);
}

static bool
find_columns(Node *node, Search *search)
{
	Opening of_result = search->opening;
	bool	was_certain = search->is_certain;
	Node   *certain_part;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
	{
		note_column(search, (Var *) node);
		return false;
	}

	search->opening = opening_by(node, of_result);
	certain_part = was_certain ? certain_part_of(node) : NULL;
	if (certain_part != node)
	{
		find_columns(certain_part, search);
		search->is_certain = false;
	}
	expression_tree_walker(node, find_columns, search);
	search->opening = of_result;
	search->is_certain = was_certain;
	return false;
}

/* For a condition or a target list, whose own results are not opened. */
OpenedColumns
columns_opened_by(Node *expression)
{
	Search search = {.opening = OPENS_NEVER, .is_certain = true};

	find_columns(expression, &search);
	return search.found;
}

OpenedColumns
columns_opened_by_aggregates(List *target_list)
{
	return columns_opened_by((Node *) aggregates_in(target_list));
}

/* The result columns that may still be out of line, as Vars for the result row. */
List *
columns_returned_by(List *target_list)
{
	List *columns = NIL;

	foreach_node(TargetEntry, entry, target_list)
	{
		const Node *value = (Node *) entry->expr;

		if (!entry->resjunk &&
			(IsA(value, Var) || IsA(value, RelabelType) ||
			 IsA(value, CoalesceExpr) || IsA(value, CaseExpr) ||
			 IsA(value, SubPlan)) &&
			get_typlen(exprType(value)) == -1)
			columns = lappend(columns,
							  makeVarFromTargetEntry(OUTER_VAR, entry));
	}
	return columns;
}
