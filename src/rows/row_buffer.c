/*
 * row_buffer.c
 *	  The outer rows that PrefetchJoinKeys has fetched early, and their probes.
 *
 *	head				  announced					tail
 *	  | heap pages on the way | index pages on the way |
 *
 * Both kinds of read are in flight at once.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "rows/row_buffer.h"

RowBuffer *
row_buffer_create(PlanState *input, JoinTargets *targets, ReadPolicy *policy,
				  Counters *counters)
{
	RowBuffer *buffer = palloc_object(RowBuffer);

	memset(buffer, 0, offsetof(RowBuffer, rows));
	buffer->input = input;
	buffer->targets = targets;
	buffer->probes = (KeyProbes){policy, counters, CurrentMemoryContext};
	buffer->key_slot = ExecInitExtraTupleSlot(input->state,
											  ExecGetResultType(input),
											  &TTSOpsMinimalTuple);
	buffer->depth = Max(read_depth(targets->first_index), 1);
	return buffer;
}

static inline BufferedRow *
row_at(RowBuffer *buffer, uint64 position)
{
	return &buffer->rows[position % lengthof(buffer->rows)];
}

static MemoryContext
take_memory(RowBuffer *buffer)
{
	MemoryContext memory;

	if (buffer->spare_memory == NIL)
		return AllocSetContextCreate(buffer->probes.context,
									 "prefetch_scan row", ALLOCSET_SMALL_SIZES);
	memory = llast(buffer->spare_memory);
	buffer->spare_memory = list_delete_last(buffer->spare_memory);
	return memory;
}

static void
free_row(RowBuffer *buffer, BufferedRow *row)
{
	MemoryContext caller = MemoryContextSwitchTo(buffer->probes.context);

	buffer->bytes -= row->size;
	MemoryContextReset(row->memory);
	buffer->spare_memory = lappend(buffer->spare_memory, row->memory);
	MemoryContextSwitchTo(caller);
}

static void
measure_row(RowBuffer *buffer, BufferedRow *row)
{
	buffer->bytes -= row->size;
	row->size = MemoryContextMemAllocated(row->memory, false);
	buffer->bytes += row->size;
}

static void
pull_row(RowBuffer *buffer)
{
	TupleTableSlot *slot = ExecProcNode(buffer->input);
	BufferedRow	   *row = row_at(buffer, buffer->tail);
	MemoryContext	caller;

	if (TupIsNull(slot))
	{
		buffer->input_ended = true;
		return;
	}

	*row = (BufferedRow){.memory = take_memory(buffer)};
	caller = MemoryContextSwitchTo(row->memory);
	row->tuple = ExecCopySlotMinimalTuple(slot);
	if (buffer->source_row)
		row->tid = buffer->source_row->tts_tid;
	ExecStoreMinimalTuple(row->tuple, buffer->key_slot, false);
	join_targets_probe(buffer->targets, buffer->key_slot, &buffer->probes,
					   &row->probes);
	MemoryContextSwitchTo(caller);

	measure_row(buffer, row);
	buffer->tail++;
	buffer->probes.counters->rows_buffered++;
}

/* Requests heap pages, in row order, as far as that needs no waiting. */
static void
announce_finished_rows(RowBuffer *buffer)
{
	while (buffer->announced < buffer->tail &&
		   row_at(buffer, buffer->announced)->probes.parked == 0 &&
		   (buffer->announced == buffer->head ||
			buffer->probes.heap_pending < 2 * buffer->depth))
	{
		BufferedRow *row = row_at(buffer, buffer->announced++);

		measure_row(buffer, row);
		key_probes_announce_heap(&buffer->probes, &row->probes);
	}
}

/* Fetches rows until the index has enough reads to get on with. */
static void
fill(RowBuffer *buffer, int64 reach)
{
	while (!buffer->input_ended &&
		   row_buffer_count(buffer) < Min(reach, MAX_BUFFERED_ROWS) &&
		   (row_buffer_count(buffer) == 0 ||
			buffer->bytes < (Size) work_mem * 1024) &&
		   key_probes_index_pending(&buffer->probes) < 2 * buffer->depth &&
		   (row_buffer_count(buffer) < 8 * buffer->depth ||
			buffer->probes.heap_pending < 2 * buffer->depth))
	{
		CHECK_FOR_INTERRUPTS();
		pull_row(buffer);
		announce_finished_rows(buffer);
	}
}

/*
 * Finishes probes until the heap has enough reads to get on with.  While rows
 * are still to come, the younger half is left for its index pages to arrive.
 */
static void
feed_heap(RowBuffer *buffer, int64 reach, bool reach_is_final)
{
	announce_finished_rows(buffer);
	while (buffer->announced < buffer->tail)
	{
		int	 position = (int) (buffer->announced - buffer->head);
		int	 count = row_buffer_count(buffer);
		bool complete = buffer->input_ended ||
						(reach_is_final && count >= reach);

		if (position > 0 && (buffer->probes.heap_pending >= 2 * buffer->depth ||
							 (!complete && position >= (count + 1) / 2)))
			break;
		key_probes_resume_oldest(&buffer->probes);
		announce_finished_rows(buffer);
		fill(buffer, reach);
	}
}

/*
 * Returns the next row, with its pages in shared buffers, or NULL if there is
 * none or the reach is 0 and the buffer empty.  The row lasts until the next
 * call.  The reach is how many rows may be held, this one included.
 */
const BufferedRow *
row_buffer_next(RowBuffer *buffer, int64 reach, bool reach_is_final)
{
	if (buffer->current)
		free_row(buffer, buffer->current);
	buffer->current = NULL;

	fill(buffer, reach);
	if (row_buffer_count(buffer) == 0)
		return NULL;
	feed_heap(buffer, reach, reach_is_final);

	buffer->current = row_at(buffer, buffer->head++);
	key_probes_load_heap(&buffer->probes, &buffer->current->probes);
	return buffer->current;
}

void
row_buffer_clear(RowBuffer *buffer)
{
	key_probes_reset(&buffer->probes);
	while (buffer->head < buffer->tail)
		free_row(buffer, row_at(buffer, buffer->head++));
	buffer->announced = buffer->tail;
	buffer->input_ended = false;
}
