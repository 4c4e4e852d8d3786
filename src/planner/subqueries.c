/*
 * subqueries.c
 *	  Finds the correlated subqueries that a node runs for every row.
 *
 * Reads for a subquery that only some rows reach could cost more than they save.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "scan/index_scan.h"
#include "planner/subqueries.h"

typedef struct Search
{
	const Bitmapset *candidates;
	List			*found;
} Search;

static bool
find_unconditional(Node *node, Search *search)
{
	if (node == NULL)
		return false;

	switch (nodeTag(node))
	{
		case T_SubPlan:
		{
			const SubPlan *subplan = (SubPlan *) node;

			if (subplan->parParam != NIL &&
				bms_is_member(subplan->plan_id, search->candidates))
				search->found = list_append_unique_int(search->found,
													   subplan->plan_id);
			return false;
		}
		case T_BoolExpr:
			return find_unconditional(linitial(((BoolExpr *) node)->args),
									  search);
		case T_CoalesceExpr:
			return find_unconditional(linitial(((CoalesceExpr *) node)->args),
									  search);
		case T_CaseExpr:
			return find_unconditional(
				(Node *) linitial_node(CaseWhen, ((CaseExpr *) node)->args)
					->expr,
				search);
		default:
			return expression_tree_walker(node, find_unconditional, search);
	}
}

/* It must filter and project, and WHERE CURRENT OF must lose nothing by the split. */
static bool
can_be_split(const Plan *host)
{
	switch (nodeTag(host))
	{
		case T_SeqScan:
		case T_BitmapHeapScan:
		case T_FunctionScan:
		case T_ValuesScan:
		case T_CteScan:
		case T_NestLoop:
		case T_HashJoin:
		case T_MergeJoin:
			return true;
		case T_Result:
			return outerPlan(host) && IsA(outerPlan(host), Sort);
		case T_SubqueryScan:
			return IsA(((const SubqueryScan *) host)->subplan, Sort) ||
				   IsA(((const SubqueryScan *) host)->subplan, Agg);
		default:
			return is_prefetch_index_scan(host);
	}
}

/*
 * Returns their plan_ids, which are among the candidates.  They are those of the
 * first qual that has any, or else those of the target list; *first_qual says
 * how many quals come before them.
 */
List *
subqueries_for_every_row(Plan *host, const Bitmapset *candidates,
						 int *first_qual)
{
	Search search = {candidates, NIL};

	if (!can_be_split(host))
		return NIL;
	for (*first_qual = 0; *first_qual < list_length(host->qual); ++*first_qual)
	{
		find_unconditional(list_nth(host->qual, *first_qual), &search);
		if (search.found != NIL)
			return search.found;
	}
	find_unconditional((Node *) host->targetlist, &search);
	return search.found;
}
