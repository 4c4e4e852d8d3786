/*
 * chunk_probes.c
 *	  Probes for the chunks of out-of-line values.
 *
 * A TOAST pointer names its table and the value's id, which is the first column
 * of that table's index.  So a value is just a key for a B-tree probe.
 *
 * The server does not refresh the flags of a TOAST index while it is open, so one
 * that stayed open would miss the steps of a REINDEX CONCURRENTLY.  Each probe
 * therefore runs to its end, and closes and unlocks what it opened.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/relation.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "query/hints.h"
#include "toast/chunk_probes.h"

struct ToastTable
{
	Oid oid;
	Oid index; /* the valid one at first sight; InvalidOid if there was none */
};

/* The datum must be a varlena.  Returns false if it is in line. */
bool
out_of_line_value(Datum datum, OutOfLineValue *value)
{
	struct varlena		  *header = (struct varlena *) DatumGetPointer(datum);
	struct varatt_external pointer;

	if (!VARATT_IS_EXTERNAL_ONDISK(header))
		return false;
	VARATT_EXTERNAL_GET_POINTER(pointer, header);
	*value = (OutOfLineValue){pointer.va_toastrelid, pointer.va_valueid,
							  (int) (VARATT_EXTERNAL_GET_EXTSIZE(pointer) /
									 TOAST_MAX_CHUNK_SIZE) +
								  1};
	return true;
}

static bool
index_is_valid(Oid oid)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(oid));
	bool	  is_valid = row && ((Form_pg_index) GETSTRUCT(row))->indisvalid;

	if (row)
		ReleaseSysCache(row);
	return is_valid;
}

/* Stock may never open it, so this does not wait for a lock. */
static Relation
open_if_free(Oid oid, bool is_index)
{
	Relation relation = NULL;

	if (!ConditionalLockRelationOid(oid, AccessShareLock))
		return NULL;
	if (!is_index || index_is_valid(oid))
		relation = try_relation_open(oid, NoLock);
	if (relation == NULL)
		UnlockRelationOid(oid, AccessShareLock);
	return relation;
}

static void
close_relations(ProbeShape *shape)
{
	if (shape->index)
		relation_close(shape->index, AccessShareLock);
	if (shape->heap)
		relation_close(shape->heap, AccessShareLock);
}

/* Returns whether they can be probed.  They have to be closed in either case. */
static bool
open_relations(Oid table, ProbeShape *shape)
{
	List *indexes;

	shape->heap = open_if_free(table, false);
	if (shape->heap == NULL ||
		shape->heap->rd_rel->relkind != RELKIND_TOASTVALUE)
		return false;
	indexes = RelationGetIndexList(shape->heap);
	foreach_oid(oid, indexes)
	{
		if (shape->index == NULL && index_is_valid(oid))
			shape->index = open_if_free(oid, true);
	}
	list_free(indexes);
	return shape->index && probe_is_possible(shape->index, shape->heap);
}

/* NULL if it cannot be probed. */
ToastTable *
toast_table_find(PlanState *node, Oid oid)
{
	QueryState	 *query = query_state_of(node->state);
	ProbeShape	  shape = {0};
	MemoryContext caller;
	ToastTable	 *table;

	/* Partitions tend to come one after the other, so the newest is first. */
	foreach_ptr(ToastTable, known, query->toast_tables)
	{
		if (known->oid == oid)
			return OidIsValid(known->index) ? known : NULL;
	}

	caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	table = palloc0_object(ToastTable);
	table->oid = oid;
	if (open_relations(oid, &shape))
		table->index = RelationGetRelid(shape.index);
	close_relations(&shape);
	query->toast_tables = lcons(table, query->toast_tables);
	MemoryContextSwitchTo(caller);
	return OidIsValid(table->index) ? table : NULL;
}

/* Running totals, to which probes add nothing.  False if track_counts is off. */
bool
toast_table_reads(const ToastTable *table, ToastReads *reads)
{
	PgStat_TableStatus *status = find_tabstat_entry(table->index);

	*reads = (ToastReads){0};
	if (status)
	{
		*reads = (ToastReads){status->counts.numscans,
							  status->counts.tuples_returned};
		pfree(status);
	}
	return pgstat_track_counts;
}

/* Returns about how many pages it has read: a leaf, and those of the chunks. */
int
chunk_probe_run(const ProbeSet *parent, const OutOfLineValue *value,
				int max_chunks)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext,
												 "prefetch_scan chunk probe",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	int			  chunks = Min(value->chunks, max_chunks);
	int			  pages = 0;
	ScanKeyData	  key;
	ProbeShape shape = {NULL, NULL, &key, 1, .direction = ForwardScanDirection};

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(value->id));
	if (open_relations(value->table, &shape))
	{
		ProbeSet  *probes = probe_set_create_like(parent);
		ProbeGroup group;

		probe_group_init(probes, &group, memory);
		probe_begin(probe_target_create(probes, &shape), &group, chunks);
		while (!probe_group_is_done(&group))
			probe_set_wait(probes);
		probe_set_reset(probes);
		pages = 2 + chunks / EXTERN_TUPLES_PER_PAGE;
	}
	close_relations(&shape);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return pages;
}
