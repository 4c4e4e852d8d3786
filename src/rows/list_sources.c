/*
 * list_sources.c
 *	  The coming rows of nodes that have them in memory.
 *
 * These are VALUES lists, tuplestores, arrays that are being unnested, and the
 * groups of a hashed aggregate.  Where the node keeps no count that we can read,
 * the position is the number of rows that it has returned.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "core/hash_tables.h"
#include "core/node_state.h"
#include "core/tuplestores.h"
#include "query/query_state.h"
#include "rows/source.h"

typedef struct ListSource
{
	Source source;
	int64  next;
} ListSource;

typedef struct StoreSource
{
	ListSource	 list;
	StoreReader *reader;
	bool		 is_at_current_row;
	bool		 can_read;
} StoreSource;

typedef struct UnnestColumn
{
	Formula *formula;
	bool	 is_unnested;
	Value	*elements;
	int		 count; /* -1 if they are unknown */
} UnnestColumn;

typedef struct UnnestSource
{
	ListSource	  list;
	MemoryContext memory; /* of the elements; NULL until they are needed */
	int			  rows;
	UnnestColumn  columns[FLEXIBLE_ARRAY_MEMBER];
} UnnestSource;

static void
seek_list(Forecast *self)
{
	((ListSource *) self)->next = self->ops->position(self);
}

static int64
values_position(Forecast *self)
{
	Source *source = (Source *) self;

	return source_has_row(source) ?
			   values_current_row((ValuesScanState *) source->node) :
			   NO_POSITION;
}

static bool
values_peek(Forecast *self, Peek *peek)
{
	ListSource *values = (ListSource *) self;
	ScanState  *scan = (ScanState *) values->source.node;
	List	   *rows = ((ValuesScan *) scan->ps.plan)->values_lists;
	PeekedRow  *row;
	Row		   *cells;

	if (values->next >= list_length(rows))
		return false;
	if (values->next == values_position(self))
	{
		source_pass_current_row(&values->source, peek, values->next++);
		return true;
	}

	row = source_begin_row(&values->source, peek, values->next);
	cells = row_unknown(scan->ss_ScanTupleSlot->tts_tupleDescriptor);
	foreach_ptr(Expr, cell, list_nth(rows, (int) values->next++))
		cells->values[foreach_current_index(cell)] =
			formula_evaluate_once(cell, &row->operands);
	row->stored = cells;
	source_pass_row(row);
	return true;
}

static const ForecastOps values_ops = {values_position, seek_list, values_peek,
									   source_reach};

Source *
values_source_create(PlanState *node)
{
	return source_create(sizeof(ListSource), node, &values_ops);
}

static int64
store_position(Forecast *self)
{
	Source *source = (Source *) self;

	return source_has_row(source) ? query_node_of(source->node)->rows_returned :
									NO_POSITION;
}

static void
store_seek(Forecast *self)
{
	StoreSource *store = (StoreSource *) self;

	seek_list(self);
	store->is_at_current_row = true;
	store->can_read = store_reader_seek(store->reader);
}

/* A row that the scan's filter rejects will not be counted. */
static bool
store_peek(Forecast *self, Peek *peek)
{
	StoreSource *store = (StoreSource *) self;
	Row			*stored;
	PeekedRow	*row;

	if (store->is_at_current_row)
	{
		store->is_at_current_row = false;
		source_pass_current_row(&store->list.source, peek, store->list.next++);
		return true;
	}
	if (!store->can_read || (stored = store_reader_next(store->reader)) == NULL)
		return false;

	row = source_begin_row(&store->list.source, peek, store->list.next);
	row->stored = stored;
	source_pass_row(row);
	store->list.next += !row->is_rejected;
	return true;
}

static void
forget_stores(Source *source)
{
	store_reader_forget(((StoreSource *) source)->reader);
}

static const ForecastOps store_ops = {store_position, store_seek, store_peek,
									  source_reach};

Source *
store_source_create(PlanState *node)
{
	StoreSource *store;

	if (!query_node_of(node)->counts_rows)
		return NULL;
	store = (StoreSource *) source_create(sizeof(StoreSource), node,
										  &store_ops);
	store->reader = store_reader_create((ScanState *) node);
	store->list.source.on_rescan = forget_stores;
	return &store->list.source;
}

/* The node is not rescanned, so its count is the row's place in the arrays. */
static int64
unnest_position(Forecast *self)
{
	PlanState *node = ((Source *) self)->node;

	return TupIsNull(node->ps_ResultTupleSlot) ?
			   NO_POSITION :
			   query_node_of(node)->rows_returned - 1;
}

static void
load_arrays(UnnestSource *unnest, PeekedRow *row)
{
	MemoryContext caller;

	unnest->memory = AllocSetContextCreate(GetMemoryChunkContext(unnest),
										   "prefetch_scan arrays",
										   ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(unnest->memory);
	for (int i = 0; i < list_length(row->stage->node->plan->targetlist); i++)
	{
		UnnestColumn *column = &unnest->columns[i];

		if (column->is_unnested)
			column->count =
				value_elements(peeked_row_evaluate(row, column->formula),
							   &column->elements);
		unnest->rows = Max(unnest->rows, column->count);
	}
	MemoryContextSwitchTo(caller);
}

static Value
unnested_value(const UnnestColumn *column, PeekedRow *row, int64 place)
{
	if (!column->is_unnested)
		return peeked_row_evaluate(row, column->formula);
	if (column->count < 0)
		return UNKNOWN_VALUE;
	return place < column->count ? column->elements[place] :
								   KNOWN_VALUE((Datum) 0, true);
}

static bool
unnest_peek(Forecast *self, Peek *peek)
{
	UnnestSource *unnest = (UnnestSource *) self;
	PeekedRow	 *row = source_begin_row(&unnest->list.source, peek,
										 unnest->list.next);
	Row			 *output = row_unknown(ExecGetResultType(row->stage->node));

	if (unnest->memory == NULL)
		load_arrays(unnest, row);
	if (unnest->list.next >= unnest->rows)
		return false;

	for (int i = 0; i < output->descriptor->natts; i++)
		output->values[i] = unnested_value(&unnest->columns[i], row,
										   unnest->list.next);
	row->output = output;
	source_pass_row(row);
	unnest->list.next++;
	return true;
}

static const ForecastOps unnest_ops = {unnest_position, seek_list, unnest_peek,
									   source_reach};

/* For a ProjectSet without input, as in "SELECT unnest($1), unnest($2)". */
Source *
unnest_source_create(PlanState *node)
{
	List		 *target_list = node->plan->targetlist;
	UnnestSource *unnest;

	if (!query_node_of(node)->counts_rows)
		return NULL;
	unnest = (UnnestSource *) source_create(offsetof(UnnestSource, columns) +
												sizeof(UnnestColumn) *
													list_length(target_list),
											node, &unnest_ops);
	foreach_node(TargetEntry, entry, target_list)
	{
		UnnestColumn *column = &unnest->columns[foreach_current_index(entry)];
		FuncExpr	 *call = (FuncExpr *) entry->expr;

		column->is_unnested = IsA(call, FuncExpr) &&
							  call->funcid == F_UNNEST_ANYARRAY;
		column->formula = formula_create(
			column->is_unnested ? linitial(call->args) : entry->expr);
	}
	return &unnest->list.source;
}

static int64
group_position(Forecast *self)
{
	return Max(hashed_group_current((AggState *) ((Source *) self)->node),
			   NO_POSITION);
}

static bool
group_peek(Forecast *self, Peek *peek)
{
	ListSource *groups = (ListSource *) self;
	PlanState  *node = groups->source.node;
	Row		   *input;
	Value	   *results;
	PeekedRow  *row;

	if (!hashed_group_next((AggState *) node, &groups->next, &input, &results))
		return false;

	row = source_begin_row(&groups->source, peek, groups->next++);
	row->aggregates = results;
	row->outer = peeked_row_create(stage_of(outerPlanState(node)), row->run);
	row->outer->output = input;
	source_pass_row(row);
	return true;
}

static const ForecastOps group_ops = {group_position, seek_list, group_peek,
									  source_reach};

Source *
group_source_create(PlanState *node)
{
	return source_create(sizeof(ListSource), node, &group_ops);
}
