/*
 * modify_table.c
 *	  Look-ahead for INSERT, UPDATE, DELETE and MERGE.
 *
 * We stand between ModifyTable and its input.  When writes wait, a batch of rows
 * is fetched, a burst loads their pages, and they are passed on one by one.
 * Where no row may be fetched early, the batch is just the row that is due.
 *
 * A join's sliding window (held_rows.c) would not do here: it keeps its tables
 * open, and so locked, while stock's code runs and perhaps waits.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "query/hints.h"
#include "query/intercept.h"
#include "rows/row_queue.h"
#include "writes/modify_table.h"
#include "writes/pacer.h"
#include "writes/planned_rows.h"
#include "writes/trap.h"
#include "writes/write_rules.h"

typedef struct Writer
{
	Interceptor		  interceptor;
	NodeHints		  hints;
	ModifyTableState *node;
	Pacer			  pacer;

	bool	   has_rules;
	WriteRules rules;
	RowQueue   queue;

	/* What the input gave last, and what comes after the rows in the queue. */
	TupleTableSlot *fetched;
	bool			has_ended;
	ErrorData	   *error;
} Writer;

static Writer *
owner_of(NodeHints *hints)
{
	return (Writer *) ((char *) hints - offsetof(Writer, hints));
}

static void
apply_rules(Writer *writer)
{
	if (writer->has_rules)
		return;
	writer->rules = write_rules_for(writer->node);
	writer->hints.limitation = writer->rules.obstacle;
	writer->queue.query = query_state_of(writer->node->ps.state);

	/* A batch of larger rows would be too small to fill the device's queue. */
	writer->queue.max_copy = (Size) work_mem * 1024 / Max(read_depth(NULL), 2);
	writer->has_rules = true;
}

static bool
is_quiet(Writer *writer, Table *table)
{
	if (table && !table->has_verdict)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->burst->memory);
		const char	 *obstacle = write_rules_check_table(&writer->rules,
														 writer->node->ps.state,
														 table->relation);

		MemoryContextSwitchTo(caller);
		if (obstacle)
			writer->hints.limitation = obstacle;
		table->is_quiet = obstacle == NULL;
		table->has_verdict = true;
	}
	return table && table->is_quiet;
}

static bool
init_plans_have_run(Writer *writer)
{
	const char *obstacle = write_rules_check_init_plans(writer->node);

	if (obstacle)
		writer->hints.limitation = obstacle;
	return obstacle == NULL;
}

/* Returns whether the next row may be fetched before this one is written. */
static bool
hold_row(Writer *writer, Burst *burst)
{
	HeldRow *row = row_queue_push(&writer->queue, &(RowSlots){writer->fetched},
								  burst->probes);
	RowPath	 path = probe_planned_row(writer->node, burst, row->slots.first);

	row_queue_measure(&writer->queue, row);
	return writer->rules.obstacle == NULL && init_plans_have_run(writer) &&
		   (!writer->rules.is_sensitive ||
			(is_quiet(writer, path.first) && is_quiet(writer, path.last)));
}

static void
call_input(void *argument)
{
	Writer *writer = argument;

	writer->fetched = interceptor_call_inner(&writer->interceptor);
	writer->has_ended = TupIsNull(writer->fetched);
}

/* An error is kept for its turn, since an earlier row's write may fail first. */
static bool
fetch_early(Writer *writer)
{
	pacer_stop_clock(&writer->pacer);
	writer->error = trap_data_error(call_input, writer);
	pacer_start_clock(&writer->pacer);
	if (writer->error || writer->has_ended)
		return false;
	writer->hints.counters.rows_buffered++;
	return true;
}

/* Starts with the row that has just been fetched. */
static pg_noinline void
fill_queue(Writer *writer, int max_rows)
{
	Burst *burst =
		pacer_begin_burst(&writer->pacer,
						  writer->node->ps.state->es_param_list_info);

	apply_rules(writer);
	while (hold_row(writer, burst) &&
		   row_queue_length(&writer->queue) < max_rows &&
		   row_queue_has_room(&writer->queue) && !burst_is_full(burst) &&
		   fetch_early(writer))
		CHECK_FOR_INTERRUPTS();
	pacer_end_burst(&writer->pacer, burst);
}

static TupleTableSlot *watch_row(Interceptor *self);

static TupleTableSlot *
next_held_row(Interceptor *self)
{
	Writer *writer = (Writer *) self;

	if (row_queue_length(&writer->queue) > 0)
		return row_queue_pop(&writer->queue)->slots.first;
	row_queue_free_current(&writer->queue);
	if (writer->error)
		ReThrowError(writer->error);
	if (writer->has_ended)
		return NULL;
	self->next_row = watch_row;
	return watch_row(self);
}

/* This is all that a cached write pays for. */
static TupleTableSlot *
watch_row(Interceptor *self)
{
	Writer		   *writer = (Writer *) self;
	TupleTableSlot *row = interceptor_call_inner(self);
	int				burst_rows;

	if (TupIsNull(row) ||
		(burst_rows = pacer_rows_for_burst(&writer->pacer)) == 0)
		return row;
	writer->fetched = row;
	fill_queue(writer, burst_rows);
	self->next_row = next_held_row;
	return next_held_row(self);
}

/* ModifyTable reads its input once, so no held row is ever dropped. */
static void
rescan(Interceptor *self)
{
	Assert(row_queue_length(&((Writer *) self)->queue) == 0);
}

static void
end(NodeHints *hints)
{
	Assert(owner_of(hints)->error == NULL);
	pacer_finish(&owner_of(hints)->pacer);
}

static void
find_obstacle(NodeHints *hints, bool verbose)
{
	if (verbose)
		apply_rules(owner_of(hints));
}

static const HintMethods hint_methods = {.end = end,
										 .before_explain = find_obstacle};

/* The planner hook leaves an index scan stock if it finds one row at most. */
static bool
yields_one_row(const PlanState *input)
{
	return (IsA(input, ResultState) && outerPlanState(input) == NULL) ||
		   (IsA(input, IndexScanState) && input->plan->plan_rows <= 1);
}

static bool
is_explained(const EState *estate)
{
	return estate->es_instrument ||
		   (estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY);
}

void
modify_table_attach(PlanState *node)
{
	Relation table;
	Writer	*writer;

	if (!IsA(node, ModifyTableState))
		return;
	table = ((ModifyTableState *) node)->rootResultRelInfo->ri_RelationDesc;
	if (yields_one_row(outerPlanState(node)) && pacer_can_sleep(table) &&
		!is_explained(node->state))
		return;
	if (!table_can_be_probed(table) ||
		!(table->rd_rel->relhasindex || table->rd_rel->relhassubclass ||
		  table->trigdesc))
		return;

	writer = palloc0_object(Writer);
	writer->node = (ModifyTableState *) node;
	writer->interceptor = (Interceptor){LAYER_OBSERVE, watch_row, rescan};
	pacer_start(&writer->pacer, table, &writer->hints.counters);
	intercept(outerPlanState(node), &writer->interceptor);
	hints_register(&writer->hints, node, &hint_methods);
}
