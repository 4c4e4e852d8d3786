/*
 * row_queue.c
 *	  Holds rows between a node and its parent, where they cannot be peeked at.
 *
 * This is the only code beside our scans through which rows pass to a result.  They
 * leave unchanged, in order, once each.  early_rows.c says whether the next row may
 * be taken early; all else only decides how many are.  An error that an early row
 * raises is kept until that row is due.
 *
 * Stock passes a large value on by pointer, however often.  A row that has one
 * is left where it is, and the node is not asked for another until it is used.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/slot_copy.h"
#include "query/query_state.h"
#include "reader/observe.h"
#include "rows/early_rows.h"
#include "rows/row_queue.h"
#include "rows/trap.h"
#include "settings.h"

typedef struct HeldRow
{
	TupleTableSlot *slot;
	MemoryContext	memory; /* NULL if the slot is the node's own */
	Size			bytes;
} HeldRow;

struct RowQueue
{
	Source		   source;
	Interceptor	   interceptor;
	RescanListener listener;
	bool		   is_decided;
	bool		   may_hold;
	int64		   reads_seen;

	/* Rows are numbered from 1 since the last rescan; passed <= taken. */
	HeldRow	 current;
	int64	 passed;
	int64	 taken;
	HeldRow *ring; /* of MAX_KEYS_AHEAD, for those after the current one */

	/* What comes after the rows that were taken. */
	bool	   has_ended;
	ErrorData *error;

	TupleTableSlot *fetched;
	int64			next_peek;
};

#define QUEUE_OF(member, pointer) \
	((RowQueue *) ((char *) (pointer) -offsetof(RowQueue, member)))

static inline HeldRow *
row_at(RowQueue *queue, int64 number)
{
	Assert(number >= queue->passed && number <= queue->taken);
	return number == queue->passed ? &queue->current :
									 &queue->ring[number % MAX_KEYS_AHEAD];
}

/* Returns false if the row is too large, and stays in the node's own slot. */
static bool
copy_row(RowQueue *queue, HeldRow *row)
{
	EState		 *estate = queue->source.node->state;
	MemoryContext caller;

	if (row->memory)
		return true;

	/* Fewer of such rows would not keep the device busy. */
	if (size_of_slot_copy(row->slot) >
		Max((Size) work_mem * 1024 / BATCH_LAG_ROWS, 2 * BLCKSZ))
		return false;

	row->memory = AllocSetContextCreate(estate->es_query_cxt,
										"prefetch_scan held row",
										ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(row->memory);
	row->slot = copy_slot(row->slot);
	MemoryContextSwitchTo(caller);
	row->bytes = MemoryContextMemAllocated(row->memory, false);
	query_state_of(estate)->held_bytes += row->bytes;
	return true;
}

static void
free_row(RowQueue *queue, HeldRow *row)
{
	if (row->memory)
	{
		query_state_of(queue->source.node->state)->held_bytes -= row->bytes;
		MemoryContextDelete(row->memory);
	}
	*row = (HeldRow){NULL};
}

bool
row_queue_may_hold(RowQueue *queue)
{
	if (!queue->is_decided)
		queue->may_hold = rows_may_be_held(queue->source.node);
	queue->is_decided = true;
	return queue->may_hold;
}

static void
call_node(void *argument)
{
	RowQueue *queue = argument;

	queue->fetched = interceptor_call_inner(&queue->interceptor);
}

/* All of a statement's queues share half of work_mem. */
static bool
may_take_row(RowQueue *queue, int64 count)
{
	PlanState *node = queue->source.node;

	return !queue->has_ended && queue->error == NULL &&
		   queue->taken - queue->passed + 1 < count &&
		   query_state_of(node->state)->held_bytes <
			   (Size) work_mem * 1024 / 2 &&
		   next_row_is_at_hand(node, queue->taken) &&
		   copy_row(queue, row_at(queue, queue->taken));
}

/* The row that is due waits no longer than it would for one read. */
static int64
deadline_us(RowQueue *queue)
{
	const Forecaster *forecaster =
		query_state_of(queue->source.node->state)->forecaster;

	return prefetch_scan_force_lookahead ?
			   PG_INT64_MAX :
			   clock_us() + read_policy_latency_us(forecaster->account.policy);
}

static void
take_rows(RowQueue *queue)
{
	int64 deadline = deadline_us(queue);
	int64 count = observed_amount(
		(int) Min(source_reach(&queue->source.forecast, queue->passed).likely,
				  MAX_KEYS_AHEAD));

	if (queue->ring == NULL)
		queue->ring = MemoryContextAlloc(GetMemoryChunkContext(queue),
										 sizeof(HeldRow) * MAX_KEYS_AHEAD);

	while (clock_us() < deadline && may_take_row(queue, count))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(queue));

		queue->error = trap_data_error(call_node, queue);
		MemoryContextSwitchTo(caller);
		queue->has_ended = queue->error == NULL && TupIsNull(queue->fetched);
		if (queue->error == NULL && !queue->has_ended)
			*row_at(queue, ++queue->taken) = (HeldRow){queue->fetched};
	}
}

/* Whoever uses the rows will wake the source, if the reads were from the device. */
static pg_noinline void
consider_taking_rows(RowQueue *queue)
{
	EState *estate = queue->source.node->state;
	bool	is_wanted =
		queue->source.forecast.is_awake || prefetch_scan_force_lookahead ||
		(!read_policy_can_wait() &&
		 forecaster_note_misses(forecaster_of(estate, queue->reads_seen)));

	queue->reads_seen = observed_reads();
	if (is_wanted && ScanDirectionIsForward(estate->es_direction) &&
		row_queue_may_hold(queue))
		take_rows(queue);
}

static pg_noinline HeldRow
next_held_row(RowQueue *queue)
{
	free_row(queue, &queue->current);
	if (queue->passed < queue->taken)
		return *row_at(queue, queue->passed + 1);
	if (queue->error)
		ReThrowError(queue->error);
	if (!queue->has_ended)
		return (HeldRow){interceptor_call_inner(&queue->interceptor)};
	queue->has_ended = false;
	return (HeldRow){NULL};
}

static TupleTableSlot *
next_row(Interceptor *self)
{
	RowQueue *queue = QUEUE_OF(interceptor, self);

	/* If a row was taken early, the one before it was copied. */
	if (unlikely(queue->current.memory != NULL))
		queue->current = next_held_row(queue);
	else
	{
		Assert(queue->passed == queue->taken && !queue->has_ended &&
			   queue->error == NULL);
		queue->current.slot = NULL;
		queue->current.slot = interceptor_call_inner(self);
	}
	if (TupIsNull(queue->current.slot))
		return queue->current.slot = NULL;

	if (queue->passed == 0 && has_finished_its_work(self->node))
		listen_for_rescan(&queue->listener, self->node);
	queue->taken = Max(queue->taken, queue->passed + 1);
	queue->passed++;
	if (unlikely(queue->source.forecast.is_awake ||
				 observed_reads() != queue->reads_seen ||
				 prefetch_scan_force_lookahead))
		consider_taking_rows(queue);
	return queue->current.slot;
}

/* A node that may fail is a write's input, which is not rescanned. */
static void
drop_rows(RescanListener *listener)
{
	RowQueue *queue = QUEUE_OF(listener, listener);

	for (int64 number = queue->passed; number <= queue->taken; number++)
		free_row(queue, row_at(queue, number));
	queue->passed = queue->taken = 0;
	queue->has_ended = false;
	queue->error = NULL;
}

static int64
position(Forecast *self)
{
	const RowQueue *queue = (RowQueue *) self;

	return queue->current.slot ? queue->passed : NO_POSITION;
}

static void
seek(Forecast *self)
{
	((RowQueue *) self)->next_peek = position(self);
}

static bool
peek_at_row(Forecast *self, Peek *peek)
{
	RowQueue  *queue = (RowQueue *) self;
	PeekedRow *row;

	if (queue->next_peek > queue->taken)
		return false;
	row = source_begin_row(&queue->source, peek, queue->next_peek);
	row->output = row_from_slot(row_at(queue, queue->next_peek++)->slot);
	source_pass_row(row);
	return true;
}

static const ForecastOps queue_ops = {position, seek, peek_at_row,
									  source_reach};

RowQueue *
row_queue_attach(PlanState *node)
{
	NodeState *state = query_node_of(node);

	if (state->queue == NULL)
	{
		state->queue = (RowQueue *) source_create(sizeof(RowQueue), node,
												  &queue_ops);
		state->queue->interceptor = (Interceptor){LAYER_QUEUE, next_row};
		state->queue->listener.on_rescan = drop_rows;
		state->queue->reads_seen = observed_reads();
		intercept(node, &state->queue->interceptor);
	}
	return state->queue;
}

Source *
row_queue_source(RowQueue *queue)
{
	return &queue->source;
}
