/*
 * effects.c
 *	  Whether a statement may write.
 *
 * It may if it has a write of its own, a volatile function, a domain's check, which
 * could call one, or another extension's node.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "query/appends.h"
#include "query/effects.h"
#include "query/index_plan.h"
#include "query/query_state.h"

static bool
is_volatile(Oid function, void *unused)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE;
}

/* The nodes of a subquery are visited by themselves. */
static bool
may_write(Node *node, void *unused)
{
	return node && (IsA(node, CoerceToDomain) || IsA(node, JsonExpr) ||
					check_functions_in_node(node, is_volatile, NULL) ||
					expression_tree_walker(node, may_write, NULL));
}

/* Keys of indexes, merges and hash tables cannot be volatile. */
static void *
other_expressions_of(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_NestLoop:
		case T_HashJoin:
		case T_MergeJoin:
			return ((const Join *) plan)->joinqual;
		case T_Result:
			return ((const Result *) plan)->resconstantqual;
		case T_FunctionScan:
			return ((const FunctionScan *) plan)->functions;
		case T_TableFuncScan:
			return ((const TableFuncScan *) plan)->tablefunc;
		case T_ValuesScan:
			return ((const ValuesScan *) plan)->values_lists;
		case T_Limit:
			return list_make2(((const Limit *) plan)->limitCount,
							  ((const Limit *) plan)->limitOffset);
		default:
			return NULL;
	}
}

static void
note_writes(PlanState *node, PlanState *parent)
{
	const Plan *plan = node->plan;
	bool		is_foreign = IsA(plan, ForeignScan) ||
					  (IsA(plan, CustomScan) && !is_prefetch_index_scan(plan) &&
					   !is_known_parent(plan));

	query_state_of(node->state)->may_write |=
		IsA(plan, ModifyTable) || is_foreign ||
		may_write((Node *) list_make3(plan->targetlist, plan->qual,
									  other_expressions_of(plan)),
				  NULL);
}

bool
statement_may_write(EState *estate)
{
	QueryState *query = query_state_of(estate);

	if (query->root == NULL)
		return true;
	if (!query->knows_writes)
		query_visit_nodes(query->root, note_writes);
	query->knows_writes = true;
	return query->may_write;
}
