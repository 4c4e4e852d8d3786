/*
 * row_queue.c
 *	  Rows that were taken from a node early, in order, each with its probes.
 *
 * A row is copied into a slot of its own kind, so compiled expressions can use
 * it, no limit on columns applies, and out-of-line values stay pointers.
 *
 * Stock passes a large value on by pointer, however often.  A row that has one
 * is left where it is, and the node is not asked for another until it is used.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"

#include "rows/row_queue.h"
#include "tuning.h"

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
static Size
size_of_copy(const TupleTableSlot *slot)
{
	if (slot == NULL)
		return 0;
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
static TupleTableSlot *
copy_slot(TupleTableSlot *slot)
{
	TupleTableSlot *copy;

	if (slot == NULL)
		return NULL;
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

HeldRow *
row_queue_push(RowQueue *queue, const RowSlots *slots, ProbeSet *probes)
{
	MemoryContext memory =
		AllocSetContextCreate(queue->query->estate->es_query_cxt,
							  "prefetch_scan row", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	HeldRow		 *row = palloc0_object(HeldRow);

	Assert(queue->uncopied == NULL);
	row->slots = *slots;
	if (size_of_copy(slots->first) + size_of_copy(slots->inner) <=
		queue->max_copy)
		row->slots = (RowSlots){copy_slot(slots->first),
								copy_slot(slots->inner)};
	else
		queue->uncopied = row;
	probe_group_init(probes, &row->probes, memory);
	dclist_push_tail(&queue->rows, &row->link);
	MemoryContextSwitchTo(caller);
	return row;
}

/* Call once the row's keys have been worked out. */
void
row_queue_measure(RowQueue *queue, HeldRow *row)
{
	Assert(row->bytes == 0);
	row->bytes = MemoryContextMemAllocated(row->probes.memory, false);
	queue->query->held_bytes += row->bytes;
}

/* All of a statement's queues share one work_mem. */
bool
row_queue_has_room(const RowQueue *queue)
{
	return queue->uncopied == NULL &&
		   row_queue_length(queue) < MAX_KEYS_AHEAD &&
		   queue->query->held_bytes + queue->max_copy < (Size) work_mem * 1024;
}

/* The row lasts until it is freed, or the next is popped. */
HeldRow *
row_queue_pop(RowQueue *queue)
{
	row_queue_free_current(queue);
	queue->current = dclist_container(HeldRow, link,
									  dclist_pop_head_node(&queue->rows));
	if (queue->uncopied == queue->current)
		queue->uncopied = NULL;
	return queue->current;
}

void
row_queue_free_current(RowQueue *queue)
{
	if (queue->current == NULL)
		return;
	queue->query->held_bytes -= queue->current->bytes;
	MemoryContextDelete(queue->current->probes.memory);
	queue->current = NULL;
}
