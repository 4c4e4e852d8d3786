/*
 * make_nodes.c
 *	  Builds our scan nodes from stock's.
 *
 * The plan has been through set_plan_references(), so expressions are final.
 */
#include "postgres.h"

#include "planner/make_nodes.h"

Plan *
make_prefetch_scan(Scan *stock, const IndexAm *am, int limit_number)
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
	node->custom_private = list_make2(stock, makeInteger(limit_number));
	return &node->scan.plan;
}
