/*
 * chunk_probes.c
 *	  Probes for the chunks of out-of-line values.
 *
 * A TOAST pointer names its table and the value's id, which is the first column
 * of that table's index.  So a value is just a key for a B-tree probe.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/relation.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "query/hints.h"
#include "toast/chunk_probes.h"

struct ToastTable
{
	Oid			oid;
	ProbeShape	shape; /* its index is NULL if it cannot be probed */
	ScanKeyData key;
};

typedef struct ChunkTarget
{
	ToastTable	*table;
	ProbeTarget *target;
} ChunkTarget;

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

/* Stock may never open it, so this does not wait for a lock. */
static Relation
open_if_free(QueryState *query, Oid oid)
{
	Relation relation = ConditionalLockRelationOid(oid, AccessShareLock) ?
							try_relation_open(oid, NoLock) :
							NULL;

	if (relation)
		query->open_relations = lappend(query->open_relations, relation);
	return relation;
}

static void
open_relations(QueryState *query, ToastTable *table)
{
	Relation heap = open_if_free(query, table->oid);
	List	*indexes;

	if (heap == NULL || heap->rd_rel->relkind != RELKIND_TOASTVALUE)
		return;

	/* REINDEX CONCURRENTLY adds one that is not valid yet. */
	indexes = RelationGetIndexList(heap);
	foreach_oid(oid, indexes)
	{
		Relation index = open_if_free(query, oid);

		if (index && index->rd_index->indisvalid &&
			probe_is_possible(index, heap))
			table->shape = (ProbeShape){heap, index, &table->key, 1,
										.direction = ForwardScanDirection};
	}
	ScanKeyInit(&table->key, 1, BTEqualStrategyNumber, F_OIDEQ, (Datum) 0);
}

/* NULL if it cannot be probed. */
ToastTable *
toast_table_open(PlanState *node, Oid oid)
{
	QueryState	 *query = query_state_of(node->state);
	MemoryContext caller;
	ToastTable	 *table;

	/* Partitions tend to come one after the other, so the newest is first. */
	foreach_ptr(ToastTable, known, query->toast_tables)
	{
		if (known->oid == oid)
			return known->shape.index ? known : NULL;
	}

	/* Stock has two such locks at a time.  We stay within a backend's share. */
	if (2 * list_length(query->toast_tables) >= max_locks_per_xact)
		return NULL;

	caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	table = palloc0_object(ToastTable);
	table->oid = oid;
	open_relations(query, table);
	query->toast_tables = lcons(table, query->toast_tables);
	MemoryContextSwitchTo(caller);
	return table->shape.index ? table : NULL;
}

/* Running totals, to which probes add nothing.  False if track_counts is off. */
bool
toast_table_reads(const ToastTable *table, ToastReads *reads)
{
	Relation index = table->shape.index;

	if (!pgstat_should_count_relation(index))
		return false;
	*reads = (ToastReads){index->pgstat_info->counts.numscans,
						  index->pgstat_info->counts.tuples_returned};
	return true;
}

static ProbeTarget *
target_for(ChunkTargets *targets, ToastTable *table)
{
	MemoryContext caller;
	ChunkTarget	 *added;

	foreach_ptr(ChunkTarget, known, targets->targets)
	{
		if (known->table == table)
			return known->target;
	}
	caller = MemoryContextSwitchTo(targets->memory);
	added = palloc_object(ChunkTarget);
	*added = (ChunkTarget){table,
						   probe_target_create(targets->probes, &table->shape)};
	targets->targets = lcons(added, targets->targets);
	MemoryContextSwitchTo(caller);
	return added->target;
}

/* Returns how many pages it expects to read: a leaf, and those of the chunks. */
int
chunk_probe_begin(ChunkTargets *targets, ProbeGroup *group,
				  const OutOfLineValue *value, int max_chunks)
{
	ToastTable *table = toast_table_open(targets->node, value->table);
	int			chunks = Min(value->chunks, max_chunks);

	if (table == NULL)
		return 0;
	table->key.sk_argument = ObjectIdGetDatum(value->id);
	probe_begin(target_for(targets, table), group, chunks);
	return 2 + chunks / EXTERN_TUPLES_PER_PAGE;
}
