/*
 * stats.h
 *	  The cumulative counters behind the view prefetch_scan_stats.
 */
#ifndef PREFETCH_SCAN_STATS_H
#define PREFETCH_SCAN_STATS_H

#include "counters.h"

/* Add what a node did in this process; parallel workers report their own. */
extern void stats_report(const Counters *counters);

#endif
