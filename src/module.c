/*
 * module.c
 *	  The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "admin/activation.h"
#include "compat.h"
#include "scan/index_scan.h"
#include "rows/join_keys.h"
#include "rows/marked_joins.h"
#include "query/run.h"
#include "planner/planner.h"
#include "settings.h"

PREFETCH_SCAN_MODULE_MAGIC;

void
_PG_init(void)
{
	settings_init();
	activation_init();
	index_scan_init();
	join_keys_init();
	marked_joins_init();
	run_init();
	planner_init();
}
