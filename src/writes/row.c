/*
 * row.c
 *	  A row of which only some columns may be known yet.
 *
 * A value that is stored out of line counts as unknown, since fetching it would
 * be a wait of its own.  Stored rows are read without a predicate lock.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "storage/smgr.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "core/shared_buffers.h"
#include "tuning.h"
#include "writes/row.h"

Row *
row_unknown(TupleDesc descriptor)
{
	int	 count = descriptor->natts;
	Row *row =
		palloc0(sizeof(Row) + count * (sizeof(Datum) + 2 * sizeof(bool)));

	row->descriptor = descriptor;
	row->values = (Datum *) (row + 1);
	row->isnull = (bool *) (row->values + count);
	row->is_known = row->isnull + count;
	memset(row->isnull, true, count);
	return row;
}

void
row_set(Row *row, AttrNumber column, NullableDatum value)
{
	row->values[column - 1] = value.value;
	row->isnull[column - 1] = value.isnull;
	row->is_known[column - 1] =
		value.isnull ||
		TupleDescAttr(row->descriptor, column - 1)->attlen != -1 ||
		!VARATT_IS_EXTERNAL(DatumGetPointer(value.value));
}

void
row_forget(Row *row, AttrNumber column)
{
	row->values[column - 1] = (Datum) 0;
	row->isnull[column - 1] = true;
	row->is_known[column - 1] = false;
}

void
row_take(Row *row, AttrNumber column, const Row *source,
		 AttrNumber source_column)
{
	row->values[column - 1] = source->values[source_column - 1];
	row->isnull[column - 1] = source->isnull[source_column - 1];
	row->is_known[column - 1] = source->is_known[source_column - 1];
}

Row *
row_copy(const Row *row)
{
	Row *copy = row_unknown(row->descriptor);

	for (AttrNumber column = 1; column <= row->descriptor->natts; column++)
		row_take(copy, column, row, column);
	return copy;
}

static void
set_all(Row *row, const Datum *values, const bool *isnull)
{
	for (int i = 0; i < row->descriptor->natts; i++)
		row_set(row, i + 1, (NullableDatum){values[i], isnull[i]});
}

Row *
row_from_slot(TupleTableSlot *slot)
{
	Row *row = row_unknown(slot->tts_tupleDescriptor);

	slot_getallattrs(slot);
	set_all(row, slot->tts_values, slot->tts_isnull);
	return row;
}

/* Between tables of one partition tree, whose columns may be in another order. */
Row *
row_convert(Row *row, TupleDesc descriptor)
{
	AttrMap *map = row->descriptor == descriptor ?
					   NULL :
					   build_attrmap_by_name_if_req(row->descriptor, descriptor,
													true);
	Row		*result;

	if (map == NULL)
		return row;
	result = row_unknown(descriptor);
	for (int i = 0; i < map->maplen; i++)
	{
		if (map->attnums[i] != InvalidAttrNumber)
			row_take(result, i + 1, row, map->attnums[i]);
	}
	result->fits_its_page = row->fits_its_page;
	free_attrmap(map);
	return result;
}

/* May the new version's value be another one? */
bool
row_differs(const Row *old, const Row *new, AttrNumber column)
{
	int					   i = column - 1;
	FormData_pg_attribute *attribute = TupleDescAttr(old->descriptor, i);

	if (old->isnull[i] || new->isnull[i])
		return old->isnull[i] != new->isnull[i] || !new->is_known[i];
	if (!old->is_known[i] || !new->is_known[i])
		return old->values[i] != new->values[i];
	return !datum_image_eq(old->values[i], new->values[i], attribute->attbyval,
						   attribute->attlen);
}

/* Unlocks and unpins the buffer that the tuple is in. */
static Row *
copy_from_page(Relation table, Buffer buffer, HeapTuple tuple)
{
	Row		 *row = row_unknown(RelationGetDescr(table));
	HeapTuple copy = heap_copytuple(tuple);

	row->fits_its_page = PageGetHeapFreeSpace(BufferGetPage(buffer)) >=
						 MAXALIGN(tuple->t_len);
	UnlockReleaseBuffer(buffer);
	heap_deform_tuple(copy, row->descriptor, row->values, row->isnull);
	set_all(row, row->values, row->isnull);
	return row;
}

/* Share-locks the page, unless it would have to be read. */
static Buffer
lock_if_cached(Relation table, ItemPointer tid)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);
	Buffer		buffer;

	if (!ItemPointerIsValid(tid) || !BlockNumberIsValid(block))
		return InvalidBuffer;
	buffer = shared_buffers_find(table, block);
	if (!shared_buffers_pin_loaded(buffer, table, block))
		return InvalidBuffer;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	return buffer;
}

/* Returns whether the locked page has a tuple there. */
static bool
find_tuple(Buffer buffer, OffsetNumber offset, HeapTuple tuple)
{
	Page   page = BufferGetPage(buffer);
	ItemId line;

	if (offset > PageGetMaxOffsetNumber(page))
		return false;
	line = PageGetItemId(page, offset);
	if (!ItemIdIsNormal(line))
		return false;
	*tuple =
		(HeapTupleData){.t_len = ItemIdGetLength(line),
						.t_data = (HeapTupleHeader) PageGetItem(page, line)};
	ItemPointerSet(&tuple->t_self, BufferGetBlockNumber(buffer), offset);
	return true;
}

/* The version that this statement has found or written there, or NULL. */
Row *
row_at(Relation table, ItemPointer tid)
{
	Buffer		  buffer = lock_if_cached(table, tid);
	HeapTupleData tuple;

	if (buffer == InvalidBuffer)
		return NULL;
	if (find_tuple(buffer, ItemPointerGetOffsetNumber(tid), &tuple))
		return copy_from_page(table, buffer, &tuple);
	UnlockReleaseBuffer(buffer);
	return NULL;
}

static Row *
next_on_page(Relation table, ItemPointer tid, TransactionId writer)
{
	Buffer		  buffer = lock_if_cached(table, tid);
	HeapTupleData tuple;
	int			  last;

	if (buffer == InvalidBuffer)
		return NULL;
	last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	for (int offset = ItemPointerGetOffsetNumber(tid); offset <= last; offset++)
	{
		if (find_tuple(buffer, offset, &tuple) &&
			HeapTupleHeaderGetXmin(tuple.t_data) == writer)
		{
			*tid = tuple.t_self;
			return copy_from_page(table, buffer, &tuple);
		}
	}
	UnlockReleaseBuffer(buffer);
	return NULL;
}

/*
 * Moves on to the next row that this transaction has written.  NULL if there is
 * none nearby.  The free space map hands out pages in ascending order, with gaps,
 * and the table's target block is the one that was written last.
 */
Row *
row_stored_after(Relation table, ItemPointer tid)
{
	TransactionId writer = GetCurrentTransactionIdIfAny();

	ItemPointerInc(tid);
	for (int pages = 0; pages < MAX_KEYS_AHEAD; pages++)
	{
		Row *row = next_on_page(table, tid, writer);

		if (row ||
			ItemPointerGetBlockNumber(tid) == RelationGetTargetBlock(table))
			return row;
		ItemPointerSet(tid, ItemPointerGetBlockNumberNoCheck(tid) + 1,
					   FirstOffsetNumber);
	}
	return NULL;
}

/* The live version that an index entry leads to, or NULL. */
Row *
row_behind_entry(Relation table, ItemPointer tid)
{
	Buffer			buffer = lock_if_cached(table, tid);
	ItemPointerData version = *tid;
	HeapTupleData	tuple;

	if (buffer == InvalidBuffer)
		return NULL;
	if (heap_hot_search_buffer(&version, table, buffer, SnapshotSelf, &tuple,
							   NULL, true))
		return copy_from_page(table, buffer, &tuple);
	UnlockReleaseBuffer(buffer);
	return NULL;
}
