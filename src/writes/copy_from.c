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

#include "loading/activation.h"
#include "compat.h"
#include "settings.h"
#include "stats/stats.h"
#include "writes/changes.h"
#include "writes/copy_from.h"
#include "writes/index_tap.h"
#include "writes/pacer.h"
#include "writes/routing.h"

typedef struct Copy
{
	bool	 has_table;
	Pacer	 pacer;
	Counters counters;

	/* The rows of the last burst that have yet to be indexed, and where they lie. */
	Oid				covered_table;
	int				covered_rows;
	ItemPointerData covered_first;
	ItemPointerData covered_last;
} Copy;

static Copy *running_copy; /* the innermost */

static ProcessUtility_hook_type		next_utility;
static ExecutorCheckPerms_hook_type previous_permission_hook;

static void
probe_batch(Copy *copy, Relation relation, ItemPointer first, int max_rows)
{
	Burst		   *burst = pacer_begin_burst(&copy->pacer, NULL);
	MemoryContext	caller = MemoryContextSwitchTo(burst->memory);
	Table		   *table = burst_table(burst, RelationGetRelid(relation));
	ItemPointerData tid = *first;
	Row			   *row = table ? row_at(relation, &tid) : NULL;

	copy->covered_table = RelationGetRelid(relation);
	copy->covered_rows = 0;
	copy->covered_first = *first;
	while (row)
	{
		CHECK_FOR_INTERRUPTS();
		probe_insert(table, row);
		copy->covered_last = tid;
		if (copy->covered_rows + 1 >= max_rows || burst_is_full(burst))
			break;
		row = row_stored_after(relation, &tid);
		copy->covered_rows += row != NULL;
	}
	copy->counters.rows_buffered += copy->covered_rows;
	MemoryContextSwitchTo(caller);
	pacer_end_burst(&copy->pacer, burst);
}

/* A batch that fills free space may jump, back as well as forward. */
static bool
is_covered(Copy *copy, Relation table, ItemPointer tid)
{
	return copy->covered_rows > 0 &&
		   copy->covered_table == RelationGetRelid(table) &&
		   ItemPointerCompare(tid, &copy->covered_first) > 0 &&
		   ItemPointerCompare(tid, &copy->covered_last) <= 0;
}

/* A tap outlasts its COPY, until the index's next insert. */
static bool
note_insert(Relation table, ItemPointer tid)
{
	Copy *copy = running_copy;
	int	  burst_rows;

	if (copy == NULL || !copy->has_table)
		return false;
	if (is_covered(copy, table, tid))
		copy->covered_rows--;
	else if ((burst_rows = pacer_rows_for_burst(&copy->pacer)) > 0)
		probe_batch(copy, table, tid, burst_rows);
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
		Relation index = open_without_waiting(list_nth_oid(indexes, i));

		if (index == NULL)
			continue;
		is_done = index->rd_rel->relam == BTREE_AM_OID &&
				  index->rd_index->indisready &&
				  heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred,
								 NULL);
		if (is_done)
			index_tap_set(index, note_insert);
		relation_close(index, AccessShareLock);
	}
}

static void
tap_tables(Relation table)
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
	for (int i = 0; partitions && i < partitions->nparts; i++)
	{
		Relation partition = open_without_waiting(partitions->oids[i]);

		CHECK_FOR_INTERRUPTS();
		if (partition == NULL)
			continue;
		tap_tables(partition);
		relation_close(partition, AccessShareLock);
	}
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

		copy->has_table = true;
		pacer_start(&copy->pacer, table, &copy->counters);

		/* Opening all partitions may take longer than a small, cached COPY. */
		if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE ||
			pacer_expects_waits(&copy->pacer))
			tap_tables(table);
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
		pacer_finish(&copy->pacer);
	if (copy->counters.scans > 0)
		stats_report(&copy->counters);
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
