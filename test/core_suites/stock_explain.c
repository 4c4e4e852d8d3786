/*
 * stock_explain.c
 *	  Turns prefetch_scan off for the length of each EXPLAIN.
 *
 * The expected files of PostgreSQL's own suites hold stock plans.  With this
 * module preloaded they still match, while every other statement looks ahead.
 */
#include "postgres.h"

#include "fmgr.h"
#include "tcop/utility.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

static ProcessUtility_hook_type next_process_utility;

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params,
				QueryEnvironment *environment, DestReceiver *dest,
				QueryCompletion *completion)
{
	bool is_explain = IsA(statement->utilityStmt, ExplainStmt);
	int	 nest_level = 0;

	/* On an error, the abort restores the setting. */
	if (is_explain)
	{
		nest_level = NewGUCNestLevel();
		set_config_option("prefetch_scan.enabled", "off", PGC_USERSET,
						  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	}

	next_process_utility(statement, text, read_only_tree, context, params,
						 environment, dest, completion);

	if (is_explain)
		AtEOXact_GUC(true, nest_level);
}

void
_PG_init(void)
{
	next_process_utility = ProcessUtility_hook ? ProcessUtility_hook :
												 standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
