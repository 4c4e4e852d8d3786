/*
 * expressions.c
 *	  Which parts of an expression are evaluated for every row.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "query/expressions.h"

/*
 * The node itself if all of its operands are, NULL if none is known to be, and
 * the first operand of AND, OR, CASE and COALESCE.
 */
Node *
certain_part_of(Node *node)
{
	switch (nodeTag(node))
	{
		case T_List:
		case T_TargetEntry:
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_ScalarArrayOpExpr:
		case T_RelabelType:
		case T_CoerceViaIO:
		case T_NullTest:
		case T_BooleanTest:
		case T_RowExpr:
		case T_ArrayExpr:
		case T_JsonConstructorExpr:
			return node;
		case T_Aggref:
			return ((Aggref *) node)->aggfilter ? NULL : node;
		case T_SubscriptingRef:
			return (Node *) ((SubscriptingRef *) node)->refexpr;
		case T_BoolExpr:
			return linitial(((BoolExpr *) node)->args);
		case T_CoalesceExpr:
			return linitial(((CoalesceExpr *) node)->args);
		case T_CaseExpr:
			return (Node *) linitial_node(CaseWhen, ((CaseExpr *) node)->args)
				->expr;
		default:
			return NULL;
	}
}

static bool
collect_aggregates(Node *node, List **found)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, collect_aggregates, found);
	*found = lappend(*found, node);
	return false;
}

/* Their arguments are evaluated for each input row; the rest, for each group. */
List *
aggregates_in(List *target_list)
{
	List *found = NIL;

	collect_aggregates((Node *) target_list, &found);
	return found;
}
