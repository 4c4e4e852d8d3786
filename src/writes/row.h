/*
 * row.h
 *	  A row of which only some columns may be known yet.
 */
#ifndef PREFETCH_SCAN_ROW_H
#define PREFETCH_SCAN_ROW_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/* It points into the slot or the tuple that it was made from. */
typedef struct Row
{
	TupleDesc descriptor;
	Datum	 *values;
	bool	 *isnull;
	bool	 *is_known;
	bool fits_its_page; /* a stored row's page has room for another version */
} Row;

extern Row *row_unknown(TupleDesc descriptor);
extern Row *row_copy(const Row *row);
extern Row *row_from_slot(TupleTableSlot *slot);
extern Row *row_convert(Row *row, TupleDesc descriptor);
extern Row *row_at(Relation table, ItemPointer tid);
extern Row *row_stored_after(Relation table, ItemPointer tid);
extern Row *row_behind_entry(Relation table, ItemPointer tid);

extern void row_set(Row *row, AttrNumber column, NullableDatum value);
extern void row_forget(Row *row, AttrNumber column);
extern void row_take(Row *row, AttrNumber column, const Row *source,
					 AttrNumber source_column);
extern bool row_differs(const Row *old, const Row *new, AttrNumber column);

/* Is it known, and not null? */
static inline bool
row_has_value(const Row *row, AttrNumber column)
{
	return row->is_known[column - 1] && !row->isnull[column - 1];
}

#endif
