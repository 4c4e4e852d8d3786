/*
 * modify_table.c
 *	  Look-ahead for INSERT, UPDATE, DELETE and MERGE.
 *
 * A checkpoint stands between ModifyTable and its input, and the input's coming
 * rows flow up to planned_rows.c.  Where they cannot be seen, or not all of their
 * keys, the edge's queue is a source of just the row that is due: its pages can at
 * least be read together.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "rows/checkpoint.h"
#include "rows/row_queue.h"
#include "settings.h"
#include "writes/history.h"
#include "writes/modify_table.h"
#include "writes/table.h"

typedef struct Writer
{
	Interceptor interceptor;
	NodeHints	hints;
	Checkpoint	checkpoint;
	RowQueue   *queue;
	Write		write;
	WriteWatch	watch;
	uint64		rows_written; /* as of the last checkpoint */
} Writer;

/* A BEFORE trigger may have skipped the last rows, and with them their foreign keys. */
static void
note_rows_written(Writer *writer)
{
	const ModifyTableState *node = (ModifyTableState *) writer->hints.node;
	uint64					written = node->ps.state->es_processed;

	writer->write.key_pages.assumes_use = !node->canSetTag ||
										  written > writer->rows_written;
	writer->write.has_written |= writer->write.key_pages.assumes_use;
	writer->rows_written = written;
}

static pg_noinline void
visit_sources(Writer *writer, bool write_has_missed, bool is_trial)
{
	Checkpoint *checkpoint = &writer->checkpoint;
	Source	   *due_row = row_queue_source(writer->queue);
	bool		wakes;

	note_rows_written(writer);
	wakes = checkpoint_note_misses(checkpoint);
	if (query_state_of(checkpoint->node->state)->forecaster)
		forecaster_resolve_doubts(
			query_state_of(checkpoint->node->state)->forecaster);

	is_trial &= writer->write.has_written ||
				writer->watch.history.expected_waits > 0;
	if (is_trial && !wakes &&
		IsMVCCSnapshot(checkpoint->node->state->es_snapshot))
	{
		Forecaster *forecaster = forecaster_of(checkpoint->node->state,
											   observed_reads());
		int64		saved_us;

		write_watch_try(&writer->watch, forecaster);
		saved_us = read_policy_saved_us(forecaster->account.policy);

		/* After the writes that have waited, all sources start; otherwise one row tells. */
		wakes = writer->watch.history.expected_waits > 0;
		if (!wakes)
		{
			source_wake(due_row, &writer->hints.counters, true);
			checkpoint_visit_source(checkpoint, due_row, false, false);
		}
		wakes |= read_policy_saved_us(forecaster->account.policy) > saved_us;
	}

	checkpoint_visit_sources(checkpoint, wakes, false);
	checkpoint_visit_source(checkpoint, due_row,
							wakes && (write_has_missed || is_trial), false);
}

static TupleTableSlot *
watch_row(Interceptor *self)
{
	Writer *writer = (Writer *) self;
	bool write_has_missed = observed_reads() != writer->checkpoint.reads_seen;
	TupleTableSlot *row = interceptor_call_inner(self);
	bool			is_trial = write_watch_is_due(&writer->watch);

	if ((is_trial || checkpoint_is_due(&writer->checkpoint)) && row != NULL)
		visit_sources(writer, write_has_missed || prefetch_scan_force_lookahead,
					  is_trial);
	return row;
}

static void
end(NodeHints *hints)
{
	Writer *writer = (Writer *) ((char *) hints - offsetof(Writer, hints));

	if (checkpoint_is_due(&writer->checkpoint))
		checkpoint_note_misses(&writer->checkpoint);
	checkpoint_end(hints);
	if (!(hints->node->state->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY))
		write_watch_end(&writer->watch,
						query_state_of(hints->node->state)->forecaster);
}

static const HintMethods hint_methods = {false, checkpoint_release_pins, end,
										 checkpoint_before_explain};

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
	PlanState *input = outerPlanState(node);
	Relation   table;
	Writer	  *writer;

	if (!IsA(node, ModifyTableState))
		return;

	table = ((ModifyTableState *) node)->rootResultRelInfo->ri_RelationDesc;
	if (yields_one_row(input) && write_can_go_unwatched(table) &&
		!is_explained(node->state))
		return;
	if (!table_can_be_probed(table) ||
		!(table->rd_rel->relhasindex || table->rd_rel->relhassubclass ||
		  table->trigdesc || OidIsValid(table->rd_rel->reltoastrelid)))
		return;

	writer = palloc0_object(Writer);
	writer->interceptor = (Interceptor){LAYER_OBSERVE, watch_row};
	writer->write = (Write){.counters = &writer->hints.counters,
							.parameters = node->state->es_param_list_info};
	writer->queue = row_queue_attach(input);
	query_node_of(node)->write = &writer->write;
	hints_register(&writer->hints, node, &hint_methods);
	write_watch_start(&writer->watch, table);
	checkpoint_init(&writer->checkpoint, input, &writer->hints);
	checkpoint_prepare_sources(input, &writer->hints);
	intercept(input, &writer->interceptor);
}
