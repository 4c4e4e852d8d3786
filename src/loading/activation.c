/*
 * activation.c
 *	  Whether the loaded library should act in this connection.
 *
 * A library cannot be unloaded, so DROP EXTENSION has to switch it off.  One
 * that was loaded into a database that has the extension acts for as long as
 * the extension exists.  One that was preloaded, or named in a LOAD where
 * there is no extension, was asked for in its own right and always acts.
 *
 * Neither acts if it does not match the server, or the other processes of a
 * parallel query.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "core/plan_mark.h"
#include "loading/activation.h"
#include "loading/login_flag.h"
#include "loading/same_build.h"
#include "loading/server_layout.h"

#define EXTENSION_NAME "prefetch_scan"

static bool preloaded;
static bool follows_extension;
static bool is_on = true;

/* Counts, not a flag: a change may arrive during the lookup, or it may fail. */
static uint64 changes_announced;
static uint64 changes_seen;

static ProcessUtility_hook_type previous_utility_hook;

static bool
extension_exists(void)
{
	return OidIsValid(get_extension_oid(EXTENSION_NAME, true));
}

bool
activation_is_on(void)
{
	if (unlikely(changes_seen != changes_announced))
	{
		uint64 announced = changes_announced;

		is_on = !follows_extension || extension_exists();
		changes_seen = announced;
	}
	return is_on && server_layout_matches() && same_build_as_leader();
}

bool
activation_covers(const PlannedStmt *statement)
{
	return plan_is_marked(statement) && activation_is_on() &&
		   (!statement->parallelModeNeeded || same_build_for_workers());
}

/*
 * Early releases of 17 announce no changes to pg_extension.  The extension's
 * event trigger comes and goes with it, so we listen for that instead.
 */
static void
event_triggers_changed(Datum arg, int cache_id, uint32 hash)
{
	if (follows_extension)
	{
		changes_announced++;
		ResetPlanCache();
	}
}

static void
switch_on(void)
{
	follows_extension = extension_exists();
	changes_announced++;

	/* Statements that were prepared until now have stock plans. */
	ResetPlanCache();
}

static bool
loads_this_library(const Node *statement)
{
	const char *path;
	const char *separator;
	const char *name;

	if (!IsA(statement, LoadStmt))
		return false;
	path = ((const LoadStmt *) statement)->filename;
	separator = last_dir_separator(path);
	name = separator ? separator + 1 : path;
	return strcmp(name, EXTENSION_NAME) == 0 ||
		   strcmp(name, EXTENSION_NAME DLSUFFIX) == 0;
}

static void
watch_utility(PlannedStmt *statement, const char *query_string,
			  bool read_only_tree, ProcessUtilityContext context,
			  ParamListInfo params, QueryEnvironment *environment,
			  DestReceiver *dest, QueryCompletion *completion)
{
	/* Look first: a statement that ends the transaction may be freed by it. */
	bool loads_us = !preloaded && loads_this_library(statement->utilityStmt);

	login_flag_note_statement(statement->utilityStmt);
	previous_utility_hook(statement, query_string, read_only_tree, context,
						  params, environment, dest, completion);

	/* A LOAD after DROP EXTENSION does not call _PG_init again. */
	if (loads_us)
		switch_on();
}

void
activation_init(void)
{
	server_layout_check();
	same_build_init();
	plan_mark_init();

	/* The preload settings act in the postmaster or during a login's set-up. */
	preloaded = !IsNormalProcessingMode() || !IsTransactionState();
	if (!preloaded)
	{
		switch_on();
		CacheRegisterSyscacheCallback(EVENTTRIGGEROID, event_triggers_changed,
									  0);
	}

	previous_utility_hook = ProcessUtility_hook ? ProcessUtility_hook :
												  standard_ProcessUtility;
	ProcessUtility_hook = watch_utility;
}
