/*
 * index_columns.h
 *	  Puts an index entry's columns in the slot of an index-only scan.
 */
#ifndef PREFETCH_SCAN_INDEX_COLUMNS_H
#define PREFETCH_SCAN_INDEX_COLUMNS_H

#include "access/genam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "executor/tuptable.h"
#include "nodes/execnodes.h"

extern Bitmapset *index_columns_holding_names(Relation index);
extern void index_columns_deform(ScanState *node, const Bitmapset *name_columns,
								 IndexScanDesc report);

static pg_attribute_always_inline void
index_columns_store(ScanState *node, const Bitmapset *name_columns,
					IndexScanDesc report)
{
	TupleTableSlot *slot = node->ss_ScanTupleSlot;

	/* Fixed-width columns can simply overwrite the previous row's. */
	if (report->xs_hitup ||
		(report->xs_itup->t_info & (INDEX_NULL_MASK | INDEX_VAR_MASK)) ||
		(slot->tts_flags & (TTS_FLAG_EMPTY | TTS_FLAG_SHOULDFREE)))
		index_columns_deform(node, name_columns, report);
	else
	{
		for (int column = 0; column < slot->tts_nvalid; column++)
			slot->tts_values[column] =
				index_getattr(report->xs_itup, column + 1, report->xs_itupdesc,
							  &slot->tts_isnull[column]);
	}

	/* WHERE CURRENT OF looks for the row's address here. */
	ItemPointerSet(&slot->tts_tid,
				   ItemPointerGetBlockNumberNoCheck(&report->xs_heaptid),
				   ItemPointerGetOffsetNumberNoCheck(&report->xs_heaptid));
}

#endif
