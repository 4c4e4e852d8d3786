/*
 * module.c
 *	  The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "loading/activation.h"
#include "admin/survey.h"
#include "compat.h"
#include "scan/bitmap_scan.h"
#include "scan/index_scan.h"
#include "rows/join_keys.h"
#include "rows/partition_keys.h"
#include "query/executor_hooks.h"
#include "query/explain.h"
#include "query/late_children.h"
#include "planner/planner.h"
#include "settings.h"
#include "rows/toast_keys.h"
#include "stats/tally.h"
#include "writes/copy_from.h"
#include "writes/modify_table.h"

PREFETCH_SCAN_MODULE_MAGIC;

/* Every kind of look-ahead that works beside a stock node. */
static void
attach_lookahead(PlanState *node, PlanState *parent)
{
	bitmap_scan_attach(node);
	join_keys_attach(node);
	partition_keys_attach(node);
	late_children_attach(node, attach_lookahead);
	toast_keys_attach(node);
	modify_table_attach(node);
}

void
_PG_init(void)
{
	tally_init();
	settings_init();
	activation_init();
	survey_init();
	index_scan_init();
	executor_hooks_init(attach_lookahead);
	copy_from_init();
	explain_init();
	planner_init();
}
