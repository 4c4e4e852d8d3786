/*
 * copy_from.c
 *	  Look-ahead for COPY FROM.
 *
 * COPY has no plan, but it stores up to 1,000 rows in the table before it indexes
 * the first.  A tap on one index tells us of each row as its turn comes, and the
 * rows that follow it in the table are the batch.  Nothing is parsed or evaluated
 * early: these rows are past their defaults, BEFORE triggers and constraints.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "partitioning/partdesc.h"
#include "tcop/utility.h"

#include "compat.h"
#include "core/index_tap.h"
#include "loading/activation.h"
#include "reader/observe.h"
#include "settings.h"
#include "stats/stats.h"
#include "writes/changes.h"
#include "writes/copy_from.h"
#include "writes/history.h"
#include "writes/routing.h"

/* A position is the number of the row's turn. */
typedef struct Copy
{
	Forecast   forecast;
	Forecaster forecaster;
	bool	   has_table;
	Counters   counters;
	Write	   write;
	WriteWatch watch;
	int64	   reads_seen;

	/* The row whose turn it is. */
	Oid				table;
	ItemPointerData tid;
	int64			position;

	/* The rows that the last burst has peeked at. */
	ItemPointerData first_peeked;
	ItemPointerData last_peeked;
	int64			next_position;
} Copy;

static Copy *running_copy; /* the innermost */

static ProcessUtility_hook_type		next_utility;
static ExecutorCheckPerms_hook_type previous_permission_hook;

static int64
position(Forecast *self)
{
	return ((Copy *) self)->position;
}

static void
seek(Forecast *self)
{
	Copy *copy = (Copy *) self;

	copy->first_peeked = copy->last_peeked = copy->tid;
	copy->next_position = copy->position;
}

static bool
peek_at_row(Forecast *self, Peek *peek)
{
	Copy		 *copy = (Copy *) self;
	Burst		 *burst = peek_burst(peek);
	MemoryContext caller = MemoryContextSwitchTo(burst->memory);
	Table		 *table = table_for(burst, &copy->write, copy->table);
	Row			 *row = NULL;

	if (table)
		row = copy->next_position == copy->position ?
				  table_row_at(table, &copy->tid) :
				  table_row_stored_after(table, &copy->last_peeked);
	if (row)
	{
		copy->last_peeked = row->tid;
		copy->counters.rows_buffered++;
		peek->position = copy->next_position++;
		probe_insert(table, (Change){&copy->write, &peek->group}, row);
	}
	MemoryContextSwitchTo(caller);
	return row != NULL;
}

static Reach
reach(Forecast *self, int64 passed)
{
	return (Reach){PG_INT64_MAX, PG_INT64_MAX};
}

static const ForecastOps copy_ops = {position, seek, peek_at_row, reach};

/* A batch that fills free space may jump, back as well as forward. */
static bool
was_peeked_at(Copy *copy, Relation table, ItemPointer tid)
{
	return copy->position + 1 < copy->next_position &&
		   copy->table == RelationGetRelid(table) &&
		   ItemPointerCompare(tid, &copy->first_peeked) > 0 &&
		   ItemPointerCompare(tid, &copy->last_peeked) <= 0;
}

static pg_noinline void
keep_pace(Copy *copy, Relation table, ItemPointer tid, bool is_trial)
{
	bool wakes = (observed_reads() != copy->reads_seen ||
				  prefetch_scan_force_lookahead) &&
				 forecaster_note_misses(&copy->forecaster);

	copy->position = was_peeked_at(copy, table, tid) ?
						 copy->position + 1 :
						 Max(copy->position + 1, copy->next_position);
	copy->table = RelationGetRelid(table);
	copy->tid = *tid;

	if (is_trial && !wakes)
		write_watch_try(&copy->watch, &copy->forecaster);
	if (is_trial || wakes)
		forecast_wake(&copy->forecast,
					  !wakes && copy->watch.history.expected_waits == 0);
	forecast_keep_pace(&copy->forecast, false);

	/* This may be a trigger's insert, whose subtransaction would take our owner along. */
	forecaster_release_pins(&copy->forecaster);
	copy->reads_seen = observed_reads();
}

/* A tap outlasts its COPY, until the index's next insert. */
static bool
note_insert(Relation table, ItemPointer tid)
{
	Copy *copy = running_copy;
	bool  is_trial;

	if (copy == NULL || !copy->has_table)
		return false;

	is_trial = write_watch_is_due(&copy->watch);
	if (unlikely(is_trial || copy->forecast.is_awake ||
				 observed_reads() != copy->reads_seen ||
				 prefetch_scan_force_lookahead))
		keep_pace(copy, table, tid, is_trial);
	return true;
}

/* The first that every row has an entry in. */
static void
tap_one_index(Relation table)
{
	List *indexes = RelationGetIndexList(table);
	bool  is_done = false;

	for (int i = 0; i < list_length(indexes) && !is_done; i++)
	{
		Relation index = open_index_for_hint(list_nth_oid(indexes, i));

		if (index == NULL)
			continue;
		is_done = index->rd_rel->relam == BTREE_AM_OID &&
				  heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred,
								 NULL);
		if (is_done)
			index_tap_set(index, note_insert);
		relation_close(index, AccessShareLock);
	}
}

/* Opening a partition takes less time than a read that the table's last write needed. */
static void
tap_tables(Relation table, int64 affordable)
{
	PartitionDesc partitions;

	if (!table_can_be_probed(table))
		return;
	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
	{
		tap_one_index(table);
		return;
	}
	check_stack_depth();
	partitions = partitions_of(table);
	for (int i = 0; partitions && partitions->nparts <= affordable &&
					i < partitions->nparts;
		 i++)
	{
		Relation partition = open_for_hint(partitions->oids[i]);

		CHECK_FOR_INTERRUPTS();
		if (partition == NULL)
			continue;
		tap_tables(partition, affordable / partitions->nparts);
		relation_close(partition, AccessShareLock);
	}
}

static void
start_copy(Copy *copy, Relation table)
{
	const WriteHistory *history = &copy->watch.history;

	copy->has_table = true;
	copy->reads_seen = observed_reads();
	copy->forecast = (Forecast){&copy_ops, &copy->forecaster, 1};
	copy->write = (Write){.has_written = true,
						  .counters = &copy->counters,
						  .key_pages.assumes_use = true};
	forecaster_init(&copy->forecaster, GetMemoryChunkContext(copy), table,
					copy->reads_seen);
	write_watch_start(&copy->watch, table);

	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE ||
		history->expected_waits > 0 || prefetch_scan_force_lookahead)
		tap_tables(table, prefetch_scan_force_lookahead ? PG_INT64_MAX :
														  history->pages);
}

static void
end_copy(Copy *copy)
{
	Counters *counters = &copy->counters;

	if (observed_reads() != copy->reads_seen)
		forecaster_note_misses(&copy->forecaster);
	forecaster_end(&copy->forecaster);
	write_watch_end(&copy->watch, &copy->forecaster);

	counters->scans = counters->lookahead_scans = 1;
	if (counters->heap.requested + counters->index.requested > 0)
		stats_report(counters);
}

/* COPY calls this once it has found and locked its table. */
static bool
note_table(List *tables, List *permissions, bool report)
{
	Copy *copy = running_copy;

	if (previous_permission_hook &&
		!previous_permission_hook(tables, permissions, report))
		return false;
	if (copy && !copy->has_table && list_length(permissions) == 1)
	{
		Relation table = RelationIdGetRelation(
			linitial_node(RTEPermissionInfo, permissions)->relid);

		start_copy(copy, table);
		RelationClose(table);
	}
	return true;
}

static bool
is_ours(const Node *statement)
{
	return IsA(statement, CopyStmt) &&
		   ((const CopyStmt *) statement)->is_from && prefetch_scan_enabled &&
		   activation_is_on();
}

static void
run_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
			ProcessUtilityContext context, ParamListInfo parameters,
			QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	Copy *outer = running_copy;
	Copy *copy = is_ours(statement->utilityStmt) ? palloc0_object(Copy) : NULL;

	running_copy = copy ? copy : outer;
	PG_TRY();
	{
		next_utility(statement, text, read_only_tree, context, parameters,
					 environment, receiver, completion);
	}
	PG_FINALLY();
	{
		running_copy = outer;
	}
	PG_END_TRY();

	if (copy == NULL)
		return;
	if (copy->has_table)
		end_copy(copy);
	pfree(copy);
}

void
copy_from_init(void)
{
	next_utility = ProcessUtility_hook ? ProcessUtility_hook :
										 standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
	previous_permission_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = note_table;
}
