/*
 * stock_heading.h
 *	  Makes EXPLAIN call our scans by stock's names, for plan viewers.
 */
#ifndef PREFETCH_SCAN_STOCK_HEADING_H
#define PREFETCH_SCAN_STOCK_HEADING_H

#include "compat.h"

/*
 * Rename the CustomScan that is being explained.  Only text shows the details,
 * which follow the node's type there.
 */
extern void show_stock_heading(const CustomScan *scan, const char *node_type,
							   const char *details, ExplainState *es);

#endif
