/*
 * toast_tables.c
 *	  Whether a statement reads a table that keeps much out of line.
 *
 * Nearly every table has a TOAST table, and nearly all of those are empty.
 * Statements on such tables should not pay for having their rows watched.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "core/hint_guard.h"
#include "core/hint_lock.h"
#include "planner/toast_tables.h"
#include "query/appends.h"
#include "tuning.h"

static bool
selects_toastable_column(const RTEPermissionInfo *use)
{
	Relation table = RelationIdGetRelation(use->relid);
	bool	 found = false;

	for (int bit = -1; table && !found &&
					   (bit = bms_next_member(use->selectedCols, bit)) >= 0;)
	{
		int column = bit + FirstLowInvalidHeapAttributeNumber;

		found = column == InvalidAttrNumber ||
				(column > 0 &&
				 TupleDescAttr(RelationGetDescr(table), column - 1)->attlen ==
					 -1);
	}
	if (table)
		RelationClose(table);
	return found;
}

typedef struct ToastFile
{
	RelFileLocator locator;
	BlockNumber	   size;
} ToastFile;

static void
measure_file(void *argument)
{
	ToastFile *file = argument;

	file->size = smgrnblocks(smgropen(file->locator, INVALID_PROC_NUMBER),
							 MAIN_FORKNUM);
}

/* Only VACUUM records a TOAST table's size, so that of a new one is measured. */
static BlockNumber
toast_size(Relation table, int *measurements)
{
	Oid			toast = table->rd_rel->reltoastrelid;
	HeapTuple	row = SearchSysCache1(RELOID, ObjectIdGetDatum(toast));
	BlockNumber size;
	bool		is_new;

	if (row == NULL)
		return 0;
	size = ((Form_pg_class) GETSTRUCT(row))->relpages;
	is_new = ((Form_pg_class) GETSTRUCT(row))->reltuples < 0;
	ReleaseSysCache(row);

	/* Of many partitions, a few will do: each has a file to be opened. */
	if (is_new && (*measurements)++ < SAMPLE_SIZE && lock_for_hint(toast))
	{
		ToastFile file = {table->rd_locator};

		row = SearchSysCache1(RELOID, ObjectIdGetDatum(toast));
		file.locator.relNumber = ((Form_pg_class) GETSTRUCT(row))->relfilenode;
		ReleaseSysCache(row);
		if (try_files_for_hint(measure_file, &file))
			size = file.size;
		UnlockRelationOid(toast, AccessShareLock);
	}
	return size;
}

static bool
keeps_much_out_of_line(Oid relation, int *measurements)
{
	Relation	table = RelationIdGetRelation(relation);
	BlockNumber size = 0;
	bool		is_much;

	if (OidIsValid(table->rd_rel->reltoastrelid) &&
		RelationGetRelid(table) >= FirstNormalObjectId &&
		!RelationUsesLocalBuffers(table))
		size = toast_size(table, measurements);
	is_much = size > (BlockNumber) table->rd_rel->relpages / MIN_TOAST_DIVISOR;
	RelationClose(table);
	return is_much;
}

bool
statement_may_read_toast(const PlannedStmt *statement)
{
	bool selects_any = false;
	int	 measurements = 0;
	int	 partitions = 0;

	foreach_node(RTEPermissionInfo, use, statement->permInfos)
		selects_any = selects_any || selects_toastable_column(use);
	if (!selects_any)
		return false;

	foreach_node(RangeTblEntry, entry, statement->rtable)
	{
		if (entry->rtekind != RTE_RELATION ||
			!RELKIND_HAS_STORAGE(entry->relkind))
			continue;

		/* Partitions have no permissions of their own, and tend to be alike. */
		if (entry->perminfoindex == 0 && !is_sampled_child(partitions++))
			continue;
		if (keeps_much_out_of_line(entry->relid, &measurements))
			return true;
	}
	return false;
}
