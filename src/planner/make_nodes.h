/*
 * make_nodes.h
 *	  Builds our scan nodes from stock's.
 */
#ifndef PREFETCH_SCAN_MAKE_NODES_H
#define PREFETCH_SCAN_MAKE_NODES_H

#include "am/index_am.h"
#include "query/index_plan.h"

extern Plan *make_prefetch_scan(Scan *stock, const IndexAm *am,
								int limit_number);

#endif
