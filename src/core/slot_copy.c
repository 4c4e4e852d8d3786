/*
 * slot_copy.c
 *	  Copies a row so that its reader cannot tell.
 *
 * The copy is a slot of the same kind, so compiled expressions can use it, no
 * limit on columns applies, and out-of-line values stay pointers.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"
#include "varatt.h"

#include "core/slot_copy.h"

static Size
size_of_values(const TupleTableSlot *slot)
{
	Size size = 0;

	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		const FormData_pg_attribute *column =
			TupleDescAttr(slot->tts_tupleDescriptor, i);
		Datum value = slot->tts_values[i];

		if (slot->tts_isnull[i] || column->attbyval)
			continue;
		if (column->attlen == -1 &&
			VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value)))
			size += EOH_get_flat_size(DatumGetEOHP(value));
		else
			size += datumGetSize(value, false, column->attlen);
	}
	return size;
}

/* NULL if the slot has only values, whatever its kind. */
static HeapTuple
tuple_in(const TupleTableSlot *slot)
{
	const MinimalTupleTableSlot *minimal = (const MinimalTupleTableSlot *) slot;

	if (TTS_IS_MINIMALTUPLE(slot))
		return minimal->mintuple ? minimal->tuple : NULL;
	return TTS_IS_VIRTUAL(slot) ? NULL :
								  ((const HeapTupleTableSlot *) slot)->tuple;
}

/* Another table access method's slots are never copied. */
Size
size_of_slot_copy(const TupleTableSlot *slot)
{
	if (!TTS_IS_VIRTUAL(slot) && !TTS_IS_MINIMALTUPLE(slot) &&
		!TTS_IS_HEAPTUPLE(slot) && !TTS_IS_BUFFERTUPLE(slot))
		return MaxAllocSize;
	return tuple_in(slot) ? tuple_in(slot)->t_len : size_of_values(slot);
}

/* Forming a tuple of them would change their headers, which pg_column_size() shows. */
static void
copy_values(TupleTableSlot *copy, const TupleTableSlot *slot)
{
	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		const FormData_pg_attribute *column =
			TupleDescAttr(slot->tts_tupleDescriptor, i);

		copy->tts_isnull[i] = slot->tts_isnull[i];
		if (!slot->tts_isnull[i])
			copy->tts_values[i] = datumCopy(slot->tts_values[i],
											column->attbyval, column->attlen);
	}
	ExecStoreVirtualTuple(copy);
}

/* The copy holds nothing but memory, so it need not be dropped. */
TupleTableSlot *
copy_slot(TupleTableSlot *slot)
{
	TupleTableSlot *copy;

	copy = MakeSingleTupleTableSlot(slot->tts_tupleDescriptor, slot->tts_ops);

	/* The original keeps the descriptor pinned for the rest of the query. */
	ReleaseTupleDesc(slot->tts_tupleDescriptor);
	if (tuple_in(slot) == NULL)
		copy_values(copy, slot);
	else
	{
		ExecCopySlot(copy, slot);
		ExecMaterializeSlot(copy);
	}
	copy->tts_tid = slot->tts_tid;
	copy->tts_tableOid = slot->tts_tableOid;
	return copy;
}
