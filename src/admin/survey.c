/*
 * survey.c
 *	  What a finished plan tells about the relations that it read.
 *
 * While a tally runs, every statement is instrumented, nested ones included.
 * At its end, each scan that read a block says what kind of scan it was.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "admin/survey.h"
#include "compat.h"
#include "planner/eligibility.h"
#include "query/hints.h"
#include "query/index_plan.h"
#include "stats/tally.h"
#include "tuning.h"

static ExecutorStart_hook_type next_start;
static ExecutorEnd_hook_type   next_end;

/* Only ever compared, so it may dangle. */
static const char *user_statement;

/* The table that a node scans, or InvalidOid. */
static Oid
table_of(const PlanState *node)
{
	Relation table;

	switch (nodeTag(node))
	{
		case T_SeqScanState:
		case T_SampleScanState:
		case T_IndexScanState:
		case T_IndexOnlyScanState:
		case T_BitmapHeapScanState:
		case T_TidScanState:
		case T_TidRangeScanState:
		case T_CustomScanState:
			table = ((const ScanState *) node)->ss_currentRelation;
			return table ? RelationGetRelid(table) : InvalidOid;
		default:
			return InvalidOid;
	}
}

static Oid
index_of(const PlanState *node)
{
	IndexPlan plan;

	return index_plan_describe(node->plan, &plan) ? plan.index : InvalidOid;
}

/* Why look-ahead was limited, by what it reads.  Each may be NULL. */
typedef struct Limitations
{
	const char *scan;  /* the node's own table and index */
	const char *keys;  /* the inner side of its join, or its subqueries */
	const char *toast; /* the out-of-line values in its rows */
} Limitations;

/* Those for keys and TOAST are inherited from the nodes above. */
static Limitations
limitations_of(PlanState *node, Limitations above)
{
	HintSummary keys = hints_summary(node, true, true);
	Limitations found = {NULL, keys.limitation ? keys.limitation : above.keys,
						 above.toast};

	if (!hints_summary(node, false, true).exists || IsA(node, ModifyTableState))
		return found;

	/* A scan's own record is the first to be registered, and last in the list. */
	for (NodeHints *hints = query_node_of(node)->hints; hints;
		 hints = hints->next_on_node)
	{
		if (hints->methods->has_label || hints->limitation == NULL)
			continue;
		if (hints->next_on_node == NULL &&
			(IsA(node, CustomScanState) || IsA(node, BitmapHeapScanState)))
			found.scan = hints->limitation;
		else
			found.toast = hints->limitation;
	}
	return found;
}

typedef struct Walk
{
	void (*visit)(PlanState *node, const struct Walk *walk);
	void	   *context;
	Bitmapset **seen; /* since several nodes may refer to one subplan */
	Limitations limitations;
} Walk;

static bool
walk_plan(PlanState *node, const Walk *above)
{
	Walk here = *above;

	if (node->plan->plan_node_id != UNUSED_PLAN_NODE_ID)
	{
		if (bms_is_member(plan_number(node->plan), *here.seen))
			return false;
		*here.seen = bms_add_member(*here.seen, plan_number(node->plan));
	}
	here.limitations = limitations_of(node, above->limitations);
	here.visit(node, &here);
	return planstate_tree_walker(node, walk_plan, &here);
}

static void
add_to_survey(PlanState *node, const Walk *walk)
{
	PlanSurvey *survey = walk->context;
	Oid			relations[] = {table_of(node), index_of(node)};

	for (size_t i = 0; i < lengthof(relations); i++)
	{
		if (OidIsValid(relations[i]))
			survey->relations = lappend_oid(survey->relations, relations[i]);
	}
	survey->prefetch_nodes += hints_summary(node, false, false).exists +
							  hints_summary(node, true, false).exists;
}

void
survey_plan(PlanState *root, PlanSurvey *survey)
{
	Bitmapset *seen = NULL;

	walk_plan(root, &(Walk){add_to_survey, survey, &seen});
}

static ReadPath
path_of(PlanState *node)
{
	IndexPlan plan;

	if (IsA(node, SeqScanState))
		return PATH_SEQUENTIAL;
	if (IsA(node, BitmapHeapScanState))
		return PATH_BITMAP;
	if (!index_plan_describe(node->plan, &plan))
		return PATH_OTHER_SCAN;

	/* Each process of a parallel scan counts as a loop. */
	InstrEndLoop(node->instrument);
	if (node->instrument->nloops > 1 && !node->plan->parallel_aware)
		return PATH_RESCAN;
	return judge_index_scan(&plan).single_row ? PATH_ONE_ROW : PATH_INDEX_SCAN;
}

typedef struct Statement
{
	Runner runner;
	List  *relations; /* for which it has been counted */
} Statement;

static void
add_path(Statement *statement, Oid relation, int path, const char *limitation)
{
	/* Only nested statements are counted, and they are seldom large. */
	bool is_new = statement->runner != RUN_BY_USER &&
				  !list_member_oid(statement->relations, relation);

	if (is_new)
		statement->relations = lappend_oid(statement->relations, relation);
	tally_add_path(relation, statement->runner, is_new, path, limitation);
}

static void
add_scan_to_tally(PlanState *node, const Walk *walk)
{
	Oid				   table = table_of(node);
	Oid				   index = index_of(node);
	const BufferUsage *usage;
	const char		  *limitation;
	int				   path;

	if (node->instrument == NULL || (!OidIsValid(table) && !OidIsValid(index)))
		return;
	if (OidIsValid(table) && walk->limitations.toast)
		add_path(
			walk->context,
			((ScanState *) node)->ss_currentRelation->rd_rel->reltoastrelid, 0,
			walk->limitations.toast);

	usage = node_buffer_usage(node->instrument);
	path = path_of(node);

	/* Look-ahead for a rescan's keys reads on behalf of the node that has them. */
	if (usage->shared_blks_read == 0 && path != PATH_RESCAN)
		return;

	limitation = path == PATH_RESCAN && walk->limitations.keys ?
					 walk->limitations.keys :
					 walk->limitations.scan;
	if (hints_summary(node, false, false).counters.lookahead_scans > 0 ||
		(int64) INSTR_TIME_GET_MICROSEC(usage->shared_blk_read_time) >
			QUICK_READ_US * usage->shared_blks_read)
		path |= PATH_WAITED;
	add_path(walk->context, table, path, limitation);
	add_path(walk->context, index, path, limitation);
}

static void
add_writes_to_tally(const List *targets, Statement *statement,
					const char *limitation)
{
	foreach_node(ResultRelInfo, target, targets)
	{
		add_path(statement, RelationGetRelid(target->ri_RelationDesc),
				 PATH_WRITE, NULL);
		for (int i = 0; i < target->ri_NumIndices; i++)
			add_path(statement,
					 RelationGetRelid(target->ri_IndexRelationDescs[i]),
					 PATH_WRITE, limitation);
	}
}

static Runner
runner_of(const QueryDesc *query)
{
	if (query->sourceText == user_statement)
		return RUN_BY_USER;

	/* Only the triggers of foreign keys run statements in this mode. */
	if (InNoForceRLSOperation())
		return RUN_BY_FOREIGN_KEY;
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0 ?
			   RUN_BY_TRIGGER :
			   RUN_BY_FUNCTION;
}

static void
add_statement_to_tally(QueryDesc *query)
{
	EState		 *estate = query->estate;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Statement	  statement = {runner_of(query)};
	Bitmapset	 *seen = NULL;
	const char	 *limitation =
		  IsA(query->planstate, ModifyTableState) ?
			  hints_summary(query->planstate, false, true).limitation :
			  NULL;

	walk_plan(query->planstate, &(Walk){add_scan_to_tally, &statement, &seen});
	add_writes_to_tally(estate->es_opened_result_relations, &statement,
						limitation);
	add_writes_to_tally(estate->es_tuple_routing_result_relations, &statement,
						limitation);
	MemoryContextSwitchTo(caller);
}

static void
start_executor(QueryDesc *query, int flags)
{
	/*
	 * A worker's instrumentation must match the leader's.  A plain EXPLAIN must
	 * have none, or auto_explain reads counters that were never allocated.
	 */
	if (tally_is_running() && query->dest->mydest != DestTupleQueue &&
		!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		query->instrument_options |= INSTRUMENT_BUFFERS;
	next_start(query, flags);
}

static void
end_executor(QueryDesc *query)
{
	bool is_workers_part;

	if (!tally_is_running())
	{
		next_end(query);
		return;
	}

	/* The leader surveys that part, with its workers' figures. */
	is_workers_part = query->dest->mydest == DestTupleQueue;
	if (!is_workers_part)
		add_statement_to_tally(query);
	next_end(query);
	if (is_workers_part)
		tally_leave();
}

void
survey_set_user_statement(const char *text)
{
	user_statement = text;
}

void
survey_init(void)
{
	next_start = ExecutorStart_hook ? ExecutorStart_hook :
									  standard_ExecutorStart;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorStart_hook = start_executor;
	ExecutorEnd_hook = end_executor;
}
