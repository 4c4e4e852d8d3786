/*
 * index_plan.c
 *	  One view of every plan node that scans an index, ours included.
 */
#include "postgres.h"

#include "query/index_plan.h"

/* The scan node fills in how its state is made. */
CustomScanMethods prefetch_index_scan_methods = {"PrefetchIndexScan"};
CustomScanMethods prefetch_index_only_scan_methods = {"PrefetchIndexOnlyScan"};

/* Returns false for any other kind of node. */
bool
index_plan_describe(const Plan *plan, IndexPlan *description)
{
	if (is_prefetch_index_scan(plan))
		plan = list_nth(((const CustomScan *) plan)->custom_private,
						PRIVATE_STOCK_SCAN);

	if (IsA(plan, IndexScan))
	{
		const IndexScan *scan = (const IndexScan *) plan;

		*description =
			(IndexPlan){scan->indexid,			false,
						scan->indexorderdir,	scan->indexqual,
						scan->indexqualorig,	scan->indexorderby,
						scan->indexorderbyorig, scan->indexorderbyops};
	}
	else if (IsA(plan, IndexOnlyScan))
	{
		const IndexOnlyScan *scan = (const IndexOnlyScan *) plan;

		*description = (IndexPlan){scan->indexid,		true,
								   scan->indexorderdir, scan->indexqual,
								   scan->recheckqual,	scan->indexorderby};
	}
	else if (IsA(plan, BitmapIndexScan))
	{
		const BitmapIndexScan *scan = (const BitmapIndexScan *) plan;

		*description = (IndexPlan){scan->indexid, false, ForwardScanDirection,
								   scan->indexqual, scan->indexqualorig};
	}
	else
		return false;
	return true;
}
