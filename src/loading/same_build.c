/*
 * same_build.c
 *	  Keeps a leader and its parallel workers from mixing builds of the library.
 *
 * A connection keeps the build that it loaded, but each of its workers loads
 * whatever file is installed by then.  Our plans and shared memory have no
 * stable format, so the two must not meet:
 *
 * - A leader that finds its file replaced leaves parallel plans stock.  The one
 *   cached plan that is starting when it finds out runs without workers.
 * - The file may still change between that look and a worker's start, and
 *   version 1.0 does not look.  So the leader's build also travels in a
 *   setting.  A worker of another build stays stock, and refuses a plan that
 *   is not.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "loading/same_build.h"
#include "compat.h"
#include "query/marks.h"
#include "settings.h"
#include "stats/tally.h"

/* The Makefile computes the checksum, from all of the source. */
static const char own_build[] = PREFETCH_SCAN_VERSION
	"+" CppAsString2(SOURCE_CHECKSUM);

static char *leader_build;

static const char *library_path; /* NULL if workers inherit the library */
static struct stat loaded_file;
static bool		   file_was_replaced;

static ExecutorStart_hook_type previous_start_hook;

static bool
file_is_unchanged(void)
{
	struct stat file;

	return stat(library_path, &file) == 0 &&
		   file.st_dev == loaded_file.st_dev &&
		   file.st_ino == loaded_file.st_ino;
}

bool
same_build_for_workers(void)
{
	if (library_path && !file_was_replaced && !file_is_unchanged())
	{
		file_was_replaced = true;
		ResetPlanCache();
	}
	return !file_was_replaced;
}

bool
same_build_as_leader(void)
{
	return !IsParallelWorker() || strcmp(leader_build, own_build) == 0;
}

/*
 * Has any build's planner hook touched this plan?  Version 1.0 left no mark, so
 * look for its nodes too: in the plan's text, which every build can read.
 */
static bool
was_rewritten(const PlannedStmt *statement)
{
	return plan_has_mark(statement->planTree, MARK_ROOT) ||
		   strstr(nodeToString(statement), ":methods Prefetch") != NULL;
}

static void
stay_stock_in_worker(const PlannedStmt *statement)
{
	if (was_rewritten(statement) || tally_is_running())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"the prefetch_scan library was replaced after this connection loaded it"),
			errdetail(
				"A parallel worker cannot run the plan of another build."),
			errhint("Reconnect, or set prefetch_scan.enabled to off."));
	prefetch_scan_enabled = false;
}

static void
start_executor(QueryDesc *query, int flags)
{
	if (!same_build_as_leader())
		stay_stock_in_worker(query->plannedstmt);
	else if (query->plannedstmt->parallelModeNeeded &&
			 plan_has_mark(query->plannedstmt->planTree, MARK_ROOT) &&
			 !same_build_for_workers())
	{
		/* The plan may belong to the plan cache. */
		PlannedStmt *serial = MemoryContextAlloc(GetMemoryChunkContext(query),
												 sizeof(PlannedStmt));

		*serial = *query->plannedstmt;
		serial->parallelModeNeeded = false;
		query->plannedstmt = serial;
	}
	previous_start_hook(query, flags);
}

void
same_build_init(void)
{
	Dl_info library;

	DefineCustomStringVariable(
		"prefetch_scan.build",
		"Shows which build of the library this connection has loaded.", NULL,
		&leader_build, "", PGC_BACKEND,
		GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE |
			GUC_ALLOW_IN_PARALLEL,
		NULL, NULL, NULL);

	/* Workers are sent only the settings that are not at their defaults. */
	if (!IsParallelWorker())
		SetConfigOption("prefetch_scan.build", own_build, PGC_BACKEND,
						PGC_S_OVERRIDE);

	/* Our mapping keeps the inode's number from being used again. */
	if (IsUnderPostmaster && dladdr(own_build, &library) != 0)
	{
		library_path = library.dli_fname;
		file_was_replaced = stat(library_path, &loaded_file) != 0;
	}

	previous_start_hook = ExecutorStart_hook ? ExecutorStart_hook :
											   standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
