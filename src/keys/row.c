/*
 * row.c
 *	  A row of which only some columns may be known.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"

#include "keys/row.h"
#include "tuning.h"

/* Stock passes a large value on by pointer, however often, so that stays unknown. */
Value
value_copy(Datum datum, bool isnull, bool by_value, int length)
{
	const struct varlena *header = (struct varlena *) DatumGetPointer(datum);
	Size				  size;

	if (isnull || by_value)
		return KNOWN_VALUE(datum, isnull);
	if (header == NULL || (length == -1 && VARATT_IS_EXTERNAL_INDIRECT(header)))
		return UNKNOWN_VALUE;

	size = length == -1 && VARATT_IS_EXTERNAL_EXPANDED(header) ?
			   EOH_get_flat_size(DatumGetEOHP(datum)) :
			   datumGetSize(datum, false, length);
	if (size > Max((Size) work_mem * 1024 / BATCH_LAG_ROWS, BLCKSZ))
		return UNKNOWN_VALUE;
	return KNOWN_VALUE(datumCopy(datum, false, length), false);
}

/* Returns how many elements an array has, or -1 if it is unknown or too large. */
int
value_elements(Value array, Value **elements)
{
	ArrayIterator iterator;
	ArrayType	 *flat;
	Value		  element = {.is_known = true};
	int			  length;
	int			  count = 0;

	if (!array.is_known || value_is_out_of_line(array, -1))
		return -1;
	if (array.isnull)
		return 0;

	if (toast_raw_datum_size(array.datum) > (Size) work_mem * 1024)
		return -1;
	flat = DatumGetArrayTypeP(array.datum);
	length = ArrayGetNItems(ARR_NDIM(flat), ARR_DIMS(flat));
	if (length * sizeof(Value) > (Size) work_mem * 1024)
		return -1;

	*elements = palloc_array(Value, length);
	iterator = array_create_iterator(flat, 0, NULL);
	while (array_iterate(iterator, &element.datum, &element.isnull))
		(*elements)[count++] = element;
	return count;
}

Row *
row_unknown(TupleDesc descriptor)
{
	Row *row = palloc0(sizeof(Row) + descriptor->natts * sizeof(Value));

	row->descriptor = descriptor;
	row->values = (Value *) (row + 1);
	ItemPointerSetInvalid(&row->tid);
	return row;
}

/* The copy shares what the values point to. */
Row *
row_copy(const Row *row)
{
	Row *copy = row_unknown(row->descriptor);

	memcpy(copy->values, row->values, row->descriptor->natts * sizeof(Value));
	return copy;
}

/* The row owes nothing to the slot but its descriptor. */
Row *
row_from_slot(TupleTableSlot *slot)
{
	Row *row = row_unknown(slot->tts_tupleDescriptor);

	slot_getallattrs(slot);
	for (int i = 0; i < row->descriptor->natts; i++)
	{
		const FormData_pg_attribute *column = TupleDescAttr(row->descriptor, i);

		row->values[i] = value_copy(slot->tts_values[i], slot->tts_isnull[i],
									column->attbyval, column->attlen);
	}
	row->tid = slot->tts_tid;
	return row;
}

/* The row points into the tuple. */
Row *
row_from_tuple(HeapTuple tuple, TupleDesc descriptor, PageRoom page_room)
{
	Row	 *row = row_unknown(descriptor);
	Datum values[MaxTupleAttributeNumber];
	bool  isnull[MaxTupleAttributeNumber];

	heap_deform_tuple(tuple, descriptor, values, isnull);
	for (int i = 0; i < descriptor->natts; i++)
		row->values[i] = KNOWN_VALUE(values[i], isnull[i]);
	row->tid = tuple->t_self;
	row->page_room = page_room;
	return row;
}

/* Likewise. */
Row *
row_from_entry(IndexTuple entry, TupleDesc descriptor)
{
	Row	 *row = row_unknown(descriptor);
	Datum values[INDEX_MAX_KEYS];
	bool  isnull[INDEX_MAX_KEYS];

	index_deform_tuple(entry, descriptor, values, isnull);
	for (int i = 0; i < descriptor->natts; i++)
		row->values[i] = KNOWN_VALUE(values[i], isnull[i]);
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
			result->values[i] = *row_column(row, map->attnums[i]);
	}
	free_attrmap(map);
	return result;
}

/* May the new version's value be another one? */
bool
row_differs(const Row *old, const Row *new, AttrNumber column)
{
	const FormData_pg_attribute *attribute = TupleDescAttr(old->descriptor,
														   column - 1);
	Value						 before = *row_column(old, column);
	Value						 after = *row_column(new, column);

	if (!before.is_known || !after.is_known)
		return true;
	if (before.isnull || after.isnull)
		return before.isnull != after.isnull;
	if (!row_has_value(old, column) || !row_has_value(new, column))
		return !datumIsEqual(before.datum, after.datum, false, -1);
	return !datum_image_eq(before.datum, after.datum, attribute->attbyval,
						   attribute->attlen);
}

/* About what it takes on a page.  Unknown values count as nulls. */
Size
row_size(const Row *row)
{
	Datum values[MaxTupleAttributeNumber];
	bool  isnull[MaxTupleAttributeNumber];

	for (int i = 0; i < row->descriptor->natts; i++)
	{
		values[i] = row->values[i].datum;
		isnull[i] = row->values[i].isnull || !row->values[i].is_known;
	}
	return Min(MAXALIGN(SizeofHeapTupleHeader) +
				   MAXALIGN(
					   heap_compute_data_size(row->descriptor, values, isnull)),
			   TOAST_TUPLE_TARGET);
}
