/*
 * tally.c
 *	  Counts, for each relation, what one measured statement reads.
 *
 * Core already counts each relation's block accesses, whatever code makes them:
 * a function, a trigger, detoasting.  A process's counts stay private to it
 * until its transaction ends, so their growth is that of one statement.  They
 * can only be looked up by OID, so the tally has an entry for every relation.
 *
 * The entries are in dynamic shared memory.  Its handle is the value of a hidden
 * setting, which is all that a parallel worker of any nested statement inherits.
 */
#include "postgres.h"

#include <limits.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "stats/tally.h"

#define HANDLE_SETTING "prefetch_scan.tally_handle"

/*
 * A measured statement may call prefetch_scan_report() itself.  The server has
 * five segments for each backend, and one session must not take the others'.
 */
#define MAX_NESTED_TALLIES 2

struct Tally
{
	dsm_handle	  handle;
	slock_t		  lock; /* for all counts */
	int			  count;
	RelationTally entries[FLEXIBLE_ARRAY_MEMBER]; /* in order of OID */
};

int tally_handle;

/* The only handle that the setting accepts, outside a starting worker. */
static dsm_handle offered_handle;

/* That this process has created, and not yet freed. */
static int own_tallies;

static bool
check_handle(int *handle, void **extra, GucSource source)
{
	return *handle == 0 || (dsm_handle) *handle == offered_handle ||
		   InitializingParallelWorker;
}

void
tally_init(void)
{
	DefineCustomIntVariable(
		HANDLE_SETTING, "Tells parallel workers where to count their reads.",
		NULL, &tally_handle, 0, PG_INT32_MIN, PG_INT32_MAX, PGC_SUSET,
		GUC_NO_SHOW_ALL | GUC_NO_RESET | GUC_NO_RESET_ALL | GUC_NOT_IN_SAMPLE |
			GUC_DISALLOW_IN_FILE,
		check_handle, NULL, NULL);
}

static List *
stored_relations(void)
{
	Relation	pg_class = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(pg_class, InvalidOid, false, NULL, 0,
										  NULL);
	List	   *relations = NIL;
	HeapTuple	row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_class relation = (Form_pg_class) GETSTRUCT(row);

		if (RELKIND_HAS_STORAGE(relation->relkind))
			relations = lappend_oid(relations, relation->oid);
	}
	systable_endscan(scan);
	table_close(pg_class, AccessShareLock);
	list_sort(relations, list_oid_cmp);
	return relations;
}

/* Adds this process's counts from core, or with a sign of -1 subtracts them. */
static void
add_core_counts(Tally *tally, int sign)
{
	for (int i = 0; i < tally->count; i++)
	{
		RelationTally	   *entry = &tally->entries[i];
		PgStat_TableStatus *status = find_tabstat_entry(entry->relation);

		CHECK_FOR_INTERRUPTS();
		if (status == NULL)
			continue;
		SpinLockAcquire(&tally->lock);
		entry->accesses += sign * status->counts.blocks_fetched;
		entry->read +=
			sign * (status->counts.blocks_fetched - status->counts.blocks_hit);
		SpinLockRelease(&tally->lock);
		pfree(status);
	}
}

/* Runs after an error too. */
static void
note_tally_freed(dsm_segment *segment, Datum unused)
{
	own_tallies--;
}

static Tally *
allocate_tally(int entries)
{
	dsm_segment *segment;

	if (own_tallies >= MAX_NESTED_TALLIES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("measured statements are nested too deeply"),
			errdetail(
				"At most %d calls of prefetch_scan_report() can be under way in a session.",
				MAX_NESTED_TALLIES));
	segment =
		dsm_create(offsetof(Tally, entries) + entries * sizeof(RelationTally),
				   0);
	on_dsm_detach(segment, note_tally_freed, (Datum) 0);
	own_tallies++;
	((Tally *) dsm_segment_address(segment))->handle =
		dsm_segment_handle(segment);
	return dsm_segment_address(segment);
}

Tally *
tally_create(void)
{
	List  *relations = stored_relations();
	Tally *tally = allocate_tally(list_length(relations));

	tally->count = list_length(relations);
	SpinLockInit(&tally->lock);
	foreach_oid(relation, relations)
		tally->entries[foreach_current_index(relation)] =
			(RelationTally){.relation = relation};
	list_free(relations);
	add_core_counts(tally, -1);
	return tally;
}

static void
set_as_superuser(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, ERROR, false);
}

void
tally_start(const Tally *tally)
{
	offered_handle = tally->handle;
	set_as_superuser(HANDLE_SETTING, psprintf("%d", (int) tally->handle));
	offered_handle = 0;
	set_as_superuser("track_counts", "on");
	set_as_superuser("track_io_timing", "on");
}

List *
tally_finish(Tally *tally)
{
	List *accessed = NIL;

	Assert((dsm_handle) tally_handle != tally->handle);
	add_core_counts(tally, 1);
	for (int i = 0; i < tally->count; i++)
	{
		if (tally->entries[i].accesses > 0)
			accessed = lappend(accessed, memcpy(palloc_object(RelationTally),
												&tally->entries[i],
												sizeof(RelationTally)));
	}
	dsm_detach(dsm_find_mapping(tally->handle));
	return accessed;
}

static Tally *
running_tally(void)
{
	dsm_segment *segment = dsm_find_mapping(tally_handle);

	Assert(tally_is_running());
	if (segment == NULL)
	{
		Assert(IsParallelWorker());
		if ((segment = dsm_attach(tally_handle)) == NULL)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("could not map dynamic shared memory segment"));
		dsm_pin_mapping(segment);
	}
	return dsm_segment_address(segment);
}

void
tally_leave(void)
{
	Assert(IsParallelWorker());
	add_core_counts(running_tally(), 1);
}

/* NULL for InvalidOid, and for a relation that the statement has created. */
static RelationTally *
find_entry(Tally *tally, Oid relation)
{
	StaticAssertStmt(offsetof(RelationTally, relation) == 0, "it is the key");

	return bsearch(&relation, tally->entries, tally->count,
				   sizeof(RelationTally), oid_cmp);
}

void
tally_add_request(Oid relation, bool read_ahead, bool left_to_kernel)
{
	Tally		  *tally = running_tally();
	RelationTally *entry = find_entry(tally, relation);

	if (entry == NULL)
		return;
	SpinLockAcquire(&tally->lock);
	entry->read_ahead += read_ahead;
	entry->left_to_kernel += left_to_kernel;
	SpinLockRelease(&tally->lock);
}

void
tally_add_path(Oid relation, Runner runner, bool is_new_statement, int paths,
			   const char *limitation)
{
	Tally		  *tally = running_tally();
	RelationTally *entry = find_entry(tally, relation);

	if (entry == NULL)
		return;
	SpinLockAcquire(&tally->lock);
	entry->statements[runner] += is_new_statement;
	entry->paths[runner] |= paths;
	if (limitation)
		strlcpy(entry->limitation, limitation, LIMITATION_SIZE);
	SpinLockRelease(&tally->lock);
}
