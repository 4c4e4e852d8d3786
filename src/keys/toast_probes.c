/*
 * toast_probes.c
 *	  Probes for the chunks of out-of-line values.
 *
 * A TOAST pointer names its table and the value's id, which is the first column
 * of that table's index.  So a value is just a key for a B-tree probe.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "pgstat.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "keys/toast_probes.h"

typedef struct ToastTable
{
	Oid			 oid;
	Counters	*counters;
	ProbeShape	 shape;
	ScanKeyData	 key;
	ProbeTarget *target; /* NULL if it cannot be probed */
} ToastTable;

static struct varatt_external
read_pointer(Datum datum)
{
	struct varatt_external pointer = {0};

	if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(datum)))
		VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(datum));
	return pointer;
}

/* The datum must be a varlena.  InvalidOid if it is not stored out of line. */
Oid
toast_table_of(Datum pointer)
{
	return read_pointer(pointer).va_toastrelid;
}

/* A running total of this backend's, which stays 0 if track_counts is off. */
int64
toast_table_accesses(Oid table)
{
	PgStat_TableStatus *status = find_tabstat_entry(table);
	int64				accesses = status ? status->counts.blocks_fetched : 0;

	if (status)
		pfree(status);
	return accesses;
}

static void
open_table(Burst *burst, ToastTable *table)
{
	Relation heap = burst_open(burst, table->oid);
	Relation index = NULL;
	List	*indexes;

	if (heap == NULL || heap->rd_rel->relkind != RELKIND_TOASTVALUE)
		return;

	indexes = RelationGetIndexList(heap);
	for (int i = 0; index == NULL && i < list_length(indexes); i++)
		index = burst_open_index(burst, list_nth_oid(indexes, i));
	if (index == NULL || !probe_is_possible(index, heap))
		return;

	ScanKeyInit(&table->key, 1, BTEqualStrategyNumber, F_OIDEQ, (Datum) 0);
	table->shape = (ProbeShape){heap, index, &table->key, 1,
								.direction = ForwardScanDirection};
	table->target = probe_target_create(burst->probes, &table->shape,
										table->counters);
}

static ProbeTarget *
target_for(Burst *burst, Oid oid, Counters *counters)
{
	MemoryContext caller;
	ToastTable	 *table;

	/* Partitions tend to come one after the other, so the newest is first. */
	foreach_ptr(ToastTable, known, burst->toast_tables)
	{
		if (known->oid == oid && known->counters == counters)
			return known->target;
	}

	caller = MemoryContextSwitchTo(burst->memory);
	table = palloc_object(ToastTable);
	*table = (ToastTable){oid, counters};
	open_table(burst, table);
	burst->toast_tables = lcons(table, burst->toast_tables);
	MemoryContextSwitchTo(caller);
	return table->target;
}

/* The purpose's matches are chunks. */
void
toast_probe(Burst *burst, Datum datum, ProbePurpose purpose, Counters *counters)
{
	struct varatt_external pointer = read_pointer(datum);
	int chunks = (int) ((VARATT_EXTERNAL_GET_EXTSIZE(pointer) - 1) /
						TOAST_MAX_CHUNK_SIZE) +
				 1;
	ProbeTarget	 *target = OidIsValid(pointer.va_toastrelid) ?
							   target_for(burst, pointer.va_toastrelid,
										  counters) :
							   NULL;
	NullableDatum key = {0};

	purpose.max_matches = Min(purpose.max_matches, chunks);
	key.value = ObjectIdGetDatum(pointer.va_valueid);
	if (target)
		probe_begin(target, &key, &purpose);
}
