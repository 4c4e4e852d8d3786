/*
 * trial.c
 *	  One timed run of a user's query that leaves nothing behind.
 *
 * The run is a read-only subtransaction that is always rolled back, which also
 * restores our settings and any that the query changed.  It calls the executor
 * itself, in one piece, because a cursor would rule out parallel workers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "admin/trial.h"
#include "compat.h"

#define NODE_NAME_PREFIX "Prefetch"

static void
refuse(const char *what)
{
	ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("prefetch_scan_compare cannot run %s", what),
			errhint("Pass a SELECT that changes nothing and locks no rows."));
}

/* Make an error's position refer to the query, not to the call around it. */
static void
locate_error(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

static RawStmt *
parse_one_select(const char *text)
{
	List	*statements = pg_parse_query(text);
	RawStmt *statement;

	if (list_length(statements) != 1)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"prefetch_scan_compare needs exactly one statement, but got %d",
				list_length(statements)));
	statement = linitial_node(RawStmt, statements);
	if (!IsA(statement->stmt, SelectStmt))
		refuse(CreateCommandName(statement->stmt));
	return statement;
}

TrialQuery
trial_parse(const char *text)
{
	ErrorContextCallback locator = {
		.previous = error_context_stack,
		.callback = locate_error,
		.arg = unconstify(char *, text),
	};
	List  *rewritten;
	Query *tree;

	error_context_stack = &locator;
	rewritten = pg_analyze_and_rewrite_fixedparams(parse_one_select(text), text,
												   NULL, 0, NULL);
	error_context_stack = locator.previous;

	/* Rules add queries only to writes, and none to those within WITH. */
	tree = linitial_node(Query, rewritten);
	if (tree->commandType != CMD_SELECT)
		refuse("SELECT INTO");
	if (tree->hasModifyingCTE)
		refuse("a data-modifying WITH query");
	if (tree->rowMarks != NIL)
		refuse(CreateCommandName((Node *) tree));

	digest_expose_sort_keys(tree);
	return (TrialQuery){.text = text, .tree = tree};
}

/* A custom scan may have no relation of its own. */
static void
note_relation(Trial *trial, Relation relation)
{
	if (relation != NULL)
		trial->relations = list_append_unique_oid(trial->relations,
												  RelationGetRelid(relation));
}

static bool
survey_plan(PlanState *node, void *context)
{
	Trial *trial = context;

	switch (nodeTag(node))
	{
		case T_IndexScanState:
			note_relation(trial, ((IndexScanState *) node)->iss_RelationDesc);
			note_relation(trial, ((ScanState *) node)->ss_currentRelation);
			break;
		case T_IndexOnlyScanState:
			note_relation(trial,
						  ((IndexOnlyScanState *) node)->ioss_RelationDesc);
			note_relation(trial, ((ScanState *) node)->ss_currentRelation);
			break;
		case T_BitmapIndexScanState:
			note_relation(trial,
						  ((BitmapIndexScanState *) node)->biss_RelationDesc);
			break;
		case T_CustomScanState:
			if (strncmp(((CustomScan *) node->plan)->methods->CustomName,
						NODE_NAME_PREFIX, strlen(NODE_NAME_PREFIX)) == 0)
				trial->prefetch_nodes++;
			note_relation(trial, ((ScanState *) node)->ss_currentRelation);
			break;
		case T_SeqScanState:
		case T_SampleScanState:
		case T_BitmapHeapScanState:
		case T_TidScanState:
		case T_TidRangeScanState:
			note_relation(trial, ((ScanState *) node)->ss_currentRelation);
			break;
		default:
			break;
	}
	return planstate_tree_walker(node, survey_plan, trial);
}

static void
plan_and_execute(const TrialQuery *query, Trial *trial)
{
	DestReceiver *receiver = digest_receiver(query->tree, &trial->result);
	Query		 *scratch_tree = copyObject(query->tree);
	int64		  read_before = pgBufferUsage.shared_blks_read;
	instr_time	  start;
	instr_time	  elapsed;
	PlannedStmt	 *plan;
	QueryDesc	 *execution;

	INSTR_TIME_SET_CURRENT(start);
	plan = plan_statement(scratch_tree, query->text, CURSOR_OPT_PARALLEL_OK);
	execution = CreateQueryDesc(plan, query->text, GetActiveSnapshot(),
								InvalidSnapshot, receiver, NULL, NULL, 0);
	ExecutorStart(execution, 0);
	run_executor_to_end(execution);
	ExecutorFinish(execution);
	survey_plan(execution->planstate, trial);
	ExecutorEnd(execution);
	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, start);
	FreeQueryDesc(execution);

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
run_read_only(const TrialQuery *query, bool enabled, Trial *trial)
{
	set_locally("transaction_read_only", true);
	set_locally("prefetch_scan.enabled", enabled);

	/* A volatile function must not advance our caller's snapshot. */
	PushCopiedSnapshot(GetActiveSnapshot());
	plan_and_execute(query, trial);
	PopActiveSnapshot();

	/* A read-only transaction still allows changes to temporary tables. */
	if (TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		refuse("a query that writes or locks rows");
}

Trial
trial_run(const TrialQuery *query, bool enabled)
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
		run_read_only(query, enabled, &trial);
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

	trial.relations = list_copy(trial.relations);
	MemoryContextDelete(run_memory);
	return trial;
}
