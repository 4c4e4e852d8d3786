/*
 * module.c
 *	  The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "admin/survey.h"
#include "compat.h"
#include "loading/activation.h"
#include "planner/planner.h"
#include "query/executor_hooks.h"
#include "query/explain.h"
#include "query/late_children.h"
#include "rows/key_checkpoints.h"
#include "rows/next_children.h"
#include "scan/bitmap_scan.h"
#include "scan/index_scan.h"
#include "settings.h"

#include "stats/tally.h"
#include "writes/copy_from.h"
#include "writes/modify_table.h"

PREFETCH_SCAN_MODULE_MAGIC;

/* Every kind of look-ahead that works beside a stock node. */
static void
attach_lookahead(PlanState *node, PlanState *parent)
{
	bitmap_scan_attach(node);
	key_checkpoints_attach(node);
	next_children_attach(node);
	late_children_attach(node, attach_lookahead);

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
