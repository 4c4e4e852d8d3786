/*
 * settings.c
 *	  The extension's configuration parameters.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/plancache.h"

#include "reader/observe.h"
#include "settings.h"

bool prefetch_scan_enabled = true;
bool prefetch_scan_explain_as_stock = false;
bool prefetch_scan_force_lookahead = false;
bool prefetch_scan_force_offload = false;

static int debug_seed = 0;

/* Cached plans were made under the old value. */
static void
assign_enabled(bool enabled, void *extra)
{
	if (enabled != prefetch_scan_enabled)
		ResetPlanCache();
}

static void
assign_seed(int seed, void *extra)
{
	observe_set_seed(seed);
}

void
settings_init(void)
{
	DefineCustomBoolVariable("prefetch_scan.enabled",
							 "Replaces index scans with scans that look ahead.",
							 NULL, &prefetch_scan_enabled, true, PGC_USERSET,
							 GUC_EXPLAIN, NULL, assign_enabled, NULL);
	DefineCustomBoolVariable(
		"prefetch_scan.explain_as_stock",
		"Makes EXPLAIN show stock's nodes, with our counters.",
		"Plan viewers may drop Custom Scan nodes.",
		&prefetch_scan_explain_as_stock, false, PGC_USERSET, 0, NULL, NULL,
		NULL);
	DefineCustomBoolVariable("prefetch_scan.debug_force_lookahead",
							 "Looks ahead from the first row, cached or not.",
							 "For tests; it makes cached scans slower.",
							 &prefetch_scan_force_lookahead, false, PGC_USERSET,
							 GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"prefetch_scan.debug_force_offload",
		"Has I/O workers help with pages in the kernel's cache from the first miss.",
		"For tests; it makes a busy server slower.",
		&prefetch_scan_force_offload, false, PGC_USERSET,
		GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"prefetch_scan.debug_seed",
		"Makes up the timings and cache misses that steer look-ahead.",
		"For tests; 0 observes the real ones.", &debug_seed, 0, 0, PG_INT32_MAX,
		PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, assign_seed, NULL);
	MarkGUCPrefixReserved("prefetch_scan");
}
