/*
 * make_nodes.c
 *	  Builds our plan nodes from stock's.
 *
 * The plan has been through set_plan_references(), so expressions are final.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "scan/index_scan.h"
#include "rows/join_keys.h"
#include "planner/make_nodes.h"

Plan *
make_prefetch_scan(Scan *stock, const IndexAm *am, int limit_id)
{
	bool		index_only = IsA(stock, IndexOnlyScan);
	CustomScan *node = makeNode(CustomScan);

	node->scan.plan = stock->plan;
	NodeSetTag(node, T_CustomScan);
	node->methods = index_only ? &prefetch_index_only_scan_methods :
								 &prefetch_index_scan_methods;
	node->scan.scanrelid = stock->scanrelid;
	node->custom_relids = bms_make_singleton((int) stock->scanrelid);
	node->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	if (am->can_go_backward)
		node->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	if (am->can_mark_position)
		node->flags |= CUSTOMPATH_SUPPORT_MARK_RESTORE;

	/* What stays behind in the stock node is not copied twice with the plan. */
	stock->plan = (Plan){.type = nodeTag(stock),
						 .parallel_aware = stock->plan.parallel_aware};
	if (index_only)
	{
		node->custom_scan_tlist = ((IndexOnlyScan *) stock)->indextlist;
		((IndexOnlyScan *) stock)->indextlist = NIL;
	}
	node->custom_private = list_make2(stock, makeInteger(limit_id));
	return &node->scan.plan;
}

static List *
references_to_input(const List *target_list)
{
	List *references = NIL;

	foreach_node(TargetEntry, entry, target_list)
		references = lappend(
			references,
			makeTargetEntry((Expr *) makeVarFromTargetEntry(OUTER_VAR, entry),
							entry->resno, NULL, false));
	return references;
}

/* Rewrites an expression to use a list of columns, which it extends as needed. */
static Node *
use_columns(Node *node, List **columns)
{
	TargetEntry *column;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, use_columns, columns);

	column = tlist_member((Expr *) node, *columns);
	if (column == NULL)
	{
		column = makeTargetEntry((Expr *) node,
								 (AttrNumber) (list_length(*columns) + 1), NULL,
								 false);
		*columns = lappend(*columns, column);
	}
	return (Node *) makeVarFromTargetEntry(INDEX_VAR, column);
}

/*
 * Splits a node that evaluates subqueries.  It goes on to find the rows, while
 * the new node above it takes over the target list and the later quals.  For
 * each row, everything is still evaluated in the same order.
 */
Plan *
make_subquery_keys(Plan *host, int id, int first_moved_qual, List *subplan_ids)
{
	List *columns = NIL;
	Node *target_list = use_columns((Node *) host->targetlist, &columns);
	Node *quals =
		use_columns((Node *) list_copy_tail(host->qual, first_moved_qual),
					&columns);
	CustomScan *node;

	host->targetlist = columns;
	host->qual = list_truncate(host->qual, first_moved_qual);
	node = join_keys_plan(host, id);
	copy_disabled_count(node, host);
	node->custom_scan_tlist = references_to_input(columns);
	node->scan.plan.targetlist = (List *) target_list;
	node->scan.plan.qual = (List *) quals;
	node->custom_private = subplan_ids;
	if (ExecSupportsBackwardScan(host))
		node->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN;

	/* Either half may use the InitPlans, whose results are now external to the host. */
	node->scan.plan.initPlan = host->initPlan;
	host->initPlan = NIL;
	host->extParam = bms_copy(host->allParam);
	return &node->scan.plan;
}
