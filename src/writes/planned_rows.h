/*
 * planned_rows.h
 *	  Foresees what ModifyTable will do with a row of its input.
 */
#ifndef PREFETCH_SCAN_PLANNED_ROWS_H
#define PREFETCH_SCAN_PLANNED_ROWS_H

#include "writes/burst.h"

/* The tables whose triggers and constraints a row will meet.  NULL if unknown. */
typedef struct RowPath
{
	Table *first;
	Table *last; /* differs if the row moves to another partition */
} RowPath;

extern RowPath probe_planned_row(ModifyTableState *node, Burst *burst,
								 TupleTableSlot *slot);

#endif
