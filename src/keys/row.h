/*
 * row.h
 *	  A row of which only some columns may be known yet.
 */
#ifndef PREFETCH_SCAN_ROW_H
#define PREFETCH_SCAN_ROW_H

#include "access/itup.h"
#include "executor/tuptable.h"
#include "varatt.h"

#include "am/heap_page.h"

/* The zeroed one is unknown.  A known one may be a pointer into a TOAST table. */
typedef struct Value
{
	Datum datum;
	bool  isnull;
	bool  is_known;
} Value;

#define UNKNOWN_VALUE ((Value){0})
#define KNOWN_VALUE(datum, isnull) ((Value){datum, isnull, true})

typedef struct Row
{
	TupleDesc descriptor;
	Value	 *values;

	/* Of a row that is stored in a table. */
	ItemPointerData tid;
	PageRoom		page_room;
} Row;

extern Value value_copy(Datum datum, bool isnull, bool by_value, int length);
extern int	 value_elements(Value array, Value **elements);

extern Row *row_unknown(TupleDesc descriptor);
extern Row *row_copy(const Row *row);
extern Row *row_from_slot(TupleTableSlot *slot);
extern Row *row_from_tuple(HeapTuple tuple, TupleDesc descriptor,
						   PageRoom page_room);
extern Row *row_from_entry(IndexTuple entry, TupleDesc descriptor);
extern Row *row_convert(Row *row, TupleDesc descriptor);

extern bool row_differs(const Row *old, const Row *new, AttrNumber column);
extern Size row_size(const Row *row);

/* Fetching such a value would be a wait of its own. */
static inline bool
value_is_out_of_line(Value value, int length)
{
	return value.is_known && !value.isnull && length == -1 &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value.datum));
}

static inline Value *
row_column(const Row *row, AttrNumber column)
{
	Assert(column >= 1 && column <= row->descriptor->natts);
	return &row->values[column - 1];
}

/* Is it known, in line, and not null? */
static inline bool
row_has_value(const Row *row, AttrNumber column)
{
	Value value = *row_column(row, column);

	return value.is_known && !value.isnull &&
		   !value_is_out_of_line(
			   value, TupleDescAttr(row->descriptor, column - 1)->attlen);
}

#endif
