/*
 * stats.h
 *	  The cumulative counters behind the view prefetch_scan_stats.
 */
#ifndef PREFETCH_SCAN_STATS_H
#define PREFETCH_SCAN_STATS_H

#include "counters.h"

/*
 * Add what a node did in this process; parallel workers report their own.  If
 * the shared counters are out of reach, the counts are dropped without an error.
 * Hold no lightweight lock.
 */
extern void stats_report(const Counters *counters);

#endif
