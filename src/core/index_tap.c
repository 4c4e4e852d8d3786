/*
 * index_tap.c
 *	  Tells of each insert into an open B-tree.
 *
 * The backend's relcache entry is pointed at a copy of the access method's
 * routine, in which only aminsert differs.  The copy lives in the entry's own
 * memory.  So no error or invalidation can leave a pointer dangling, and if the
 * entry is rebuilt, the tap is simply gone.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/nbtree.h"
#include "utils/rel.h"

#include "core/index_tap.h"

typedef struct Tap
{
	IndexAmRoutine		  routine;
	const IndexAmRoutine *stock;
	InsertListener		  listener;
} Tap;

static bool
insert_entry(Relation index, Datum *values, bool *isnull, ItemPointer tid,
			 Relation table, IndexUniqueCheck check, bool is_unchanged,
			 struct IndexInfo *info)
{
	Tap				 *tap = (Tap *) index->rd_indam;
	aminsert_function stock = tap->stock->aminsert;

	if (!tap->listener(table, tid))
	{
		index->rd_indam = (IndexAmRoutine *) tap->stock;
		pfree(tap);
	}
	return stock(index, values, isnull, tid, table, check, is_unchanged, info);
}

/* Leaves the index alone if it is tapped already, by us or by anyone. */
void
index_tap_set(Relation index, InsertListener listener)
{
	Tap *tap;

	if (index->rd_indam->aminsert != btinsert)
		return;
	tap = MemoryContextAlloc(index->rd_indexcxt, sizeof(Tap));
	*tap = (Tap){*index->rd_indam, index->rd_indam, listener};
	tap->routine.aminsert = insert_entry;
	index->rd_indam = &tap->routine;
}
