/*
 * index_plan.h
 *	  One view of every plan node that scans an index, ours included.
 */
#ifndef PREFETCH_SCAN_INDEX_PLAN_H
#define PREFETCH_SCAN_INDEX_PLAN_H

#include "nodes/extensible.h"

typedef struct IndexPlan
{
	Oid			  index;
	bool		  index_only;
	ScanDirection direction;
	List		 *keys;	   /* in terms of the index's columns */
	List		 *recheck; /* the same in terms of the scan's rows */
	List		 *ordering_keys;
	List		 *orderings; /* likewise; not for index-only scans */
	List		 *ordering_operators;
} IndexPlan;

/* The custom_private of our scan nodes. */
enum
{
	PRIVATE_STOCK_SCAN,	  /* the replaced node, less what we took from it */
	PRIVATE_LIMIT_NUMBER, /* of a Limit that takes every row it is given, or -1 */
};

extern CustomScanMethods prefetch_index_scan_methods;
extern CustomScanMethods prefetch_index_only_scan_methods;

extern bool index_plan_describe(const Plan *plan, IndexPlan *description);

static inline bool
is_prefetch_index_scan(const Plan *plan)
{
	return IsA(plan, CustomScan) && (((const CustomScan *) plan)->methods ==
										 &prefetch_index_scan_methods ||
									 ((const CustomScan *) plan)->methods ==
										 &prefetch_index_only_scan_methods);
}

#endif
