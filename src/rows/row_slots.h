/*
 * row_slots.h
 *	  One row, as a node's expressions see it.
 */
#ifndef PREFETCH_SCAN_ROW_SLOTS_H
#define PREFETCH_SCAN_ROW_SLOTS_H

#include "nodes/execnodes.h"

typedef struct RowSlots
{
	TupleTableSlot
		*first; /* a result row, a scan's row or a join's outer row */
	TupleTableSlot *inner; /* NULL but for a join's inner row */
	void		   *note;  /* what a key source keeps with a held row */
} RowSlots;

static inline void
row_slots_show(const RowSlots *row, ExprContext *context)
{
	context->ecxt_scantuple = context->ecxt_outertuple = row->first;
	context->ecxt_innertuple = row->inner;
}

#endif
