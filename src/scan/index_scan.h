/*
 * index_scan.h
 *	  The PrefetchIndexScan and PrefetchIndexOnlyScan nodes.
 */
#ifndef PREFETCH_SCAN_INDEX_SCAN_H
#define PREFETCH_SCAN_INDEX_SCAN_H

#include "nodes/extensible.h"

extern const CustomScanMethods prefetch_index_scan_methods;
extern const CustomScanMethods prefetch_index_only_scan_methods;

extern void index_scan_init(void);

static inline bool
is_prefetch_index_scan(const Plan *plan)
{
	return IsA(plan, CustomScan) && (((const CustomScan *) plan)->methods ==
										 &prefetch_index_scan_methods ||
									 ((const CustomScan *) plan)->methods ==
										 &prefetch_index_only_scan_methods);
}

#endif
