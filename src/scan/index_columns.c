/*
 * index_columns.c
 *	  Puts an index entry's columns in the slot of an index-only scan.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "scan/index_columns.h"

/* A B-tree stores these as C strings, without their padding. */
Bitmapset *
index_columns_holding_names(Relation index)
{
	Bitmapset *columns = NULL;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index);
		 column++)
	{
		if (index->rd_opcintype[column] == NAMEOID &&
			TupleDescAttr(RelationGetDescr(index), column)->atttypid ==
				CSTRINGOID)
			columns = bms_add_member(columns, column);
	}
	return columns;
}

static void
widen_names(ScanState *node, const Bitmapset *name_columns,
			TupleTableSlot *slot)
{
	MemoryContext context = node->ps.ps_ExprContext->ecxt_per_tuple_memory;

	for (int column = -1;
		 (column = bms_next_member(name_columns, column)) >= 0;)
	{
		Name name;

		if (slot->tts_isnull[column])
			continue;
		name = MemoryContextAlloc(context, sizeof(NameData));
		namestrcpy(name, DatumGetCString(slot->tts_values[column]));
		slot->tts_values[column] = NameGetDatum(name);
	}
}

void
index_columns_deform(ScanState *node, const Bitmapset *name_columns,
					 IndexScanDesc report)
{
	TupleTableSlot *slot = node->ss_ScanTupleSlot;

	ExecClearTuple(slot);
	if (report->xs_hitup)
		heap_deform_tuple(report->xs_hitup, report->xs_hitupdesc,
						  slot->tts_values, slot->tts_isnull);
	else
	{
		index_deform_tuple(report->xs_itup, report->xs_itupdesc,
						   slot->tts_values, slot->tts_isnull);
		if (unlikely(name_columns != NULL))
			widen_names(node, name_columns, slot);
	}
	ExecStoreVirtualTuple(slot);
	slot->tts_tableOid = RelationGetRelid(report->heapRelation);
}
