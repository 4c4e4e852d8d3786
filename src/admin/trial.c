/*
 * trial.c
 *	  One timed run of a user's query that leaves nothing behind.
 *
 * The run is a subtransaction that is always rolled back, which also
 * restores our settings and any that the query changed.  It calls the executor
 * itself, in one piece, because a cursor would rule out parallel workers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/catalog.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "admin/trial.h"
#include "compat.h"
#include "stats/tally.h"

static void
plan_and_execute(const Query *tree, const char *text, Trial *trial)
{
	DestReceiver *receiver = tree->canSetTag ?
								 digest_receiver(tree, &trial->result) :
								 None_Receiver;
	PlannedStmt	 *plan = plan_statement((Query *) copyObject(tree), text,
										CURSOR_OPT_PARALLEL_OK);
	QueryDesc	 *execution = CreateQueryDesc(plan, text, GetActiveSnapshot(),
											  InvalidSnapshot, receiver, NULL,
											  NULL, 0);

	ExecutorStart(execution, 0);
	run_executor_to_end(execution);
	ExecutorFinish(execution);

	/* A write without RETURNING sends no rows. */
	if (tree->canSetTag)
		trial->result.rows = execution->estate->es_processed;
	survey_plan(execution->planstate, &trial->survey);
	ExecutorEnd(execution);
	FreeQueryDesc(execution);
}

/* The checks that COMMIT would make are part of a write's cost. */
static void
fire_deferred_triggers(void)
{
	ConstraintsSetStmt all_immediate = {.type = T_ConstraintsSetStmt};

	CommandCounterIncrement();
	AfterTriggerSetState(&all_immediate);
}

static void
run_and_time(const TrialQuery *query, Trial *trial)
{
	int64	   read_before = pgBufferUsage.shared_blks_read;
	instr_time start;
	instr_time elapsed;

	INSTR_TIME_SET_CURRENT(start);
	foreach_node(Query, tree, query->trees)
	{
		/* Each of a rule's queries sees what those before it wrote. */
		if (query->writes)
		{
			CommandCounterIncrement();
			UpdateActiveSnapshotCommandId();
		}
		plan_and_execute(tree, query->text, trial);
	}
	if (query->writes)
		fire_deferred_triggers();
	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, start);

	trial->milliseconds = INSTR_TIME_GET_MILLISEC(elapsed);
	trial->blocks_read = pgBufferUsage.shared_blks_read - read_before;
}

static void
set_locally(const char *name, bool value)
{
	set_config_option(name, value ? "on" : "off", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_LOCAL, true, ERROR, false);
}

static void
run_in_subtransaction(const TrialQuery *query, bool enabled, Trial *trial)
{
	if (!query->writes)
		set_locally("transaction_read_only", true);
	set_locally("prefetch_scan.enabled", enabled);

	/* A volatile function must not advance our caller's snapshot. */
	PushCopiedSnapshot(GetActiveSnapshot());
	run_and_time(query, trial);
	PopActiveSnapshot();

	/* A read-only transaction still allows changes to temporary tables. */
	if (!query->writes && TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		trial_query_refuse_write(query, "a query that writes or locks rows");
}

/* The tally may be NULL. */
static Trial
run_and_roll_back(const TrialQuery *query, bool enabled, const Tally *tally)
{
	MemoryContext caller_memory = CurrentMemoryContext;
	ResourceOwner caller_owner = CurrentResourceOwner;
	MemoryContext run_memory = AllocSetContextCreate(caller_memory,
													 "prefetch_scan trial",
													 ALLOCSET_DEFAULT_SIZES);
	ErrorData *volatile failure = NULL;
	Trial trial = {0};

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(run_memory);
	PG_TRY();
	{
		if (tally)
			tally_start(tally);
		run_in_subtransaction(query, enabled, &trial);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller_memory);
		failure = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	/* An exception handler around us would undo one subtransaction only. */
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller_memory);
	CurrentResourceOwner = caller_owner;
	if (failure != NULL)
		ReThrowError(failure);

	trial.survey.relations = list_copy(trial.survey.relations);
	MemoryContextDelete(run_memory);
	return trial;
}

Trial
trial_run(const TrialQuery *query, bool enabled)
{
	return run_and_roll_back(query, enabled, NULL);
}

Trial
trial_run_tallied(const TrialQuery *query, bool enabled)
{
	Tally *tally = tally_create();
	Trial  trial;

	survey_set_user_statement(query->text);
	trial = run_and_roll_back(query, enabled, tally);
	trial.tallies = tally_finish(tally);
	foreach_ptr(RelationTally, entry, trial.tallies)
	{
		if (!IsCatalogRelationOid(entry->relation))
			trial.survey.relations = lappend_oid(trial.survey.relations,
												 entry->relation);
	}
	return trial;
}
