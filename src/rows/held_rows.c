/*
 * held_rows.c
 *	  Passes a node's rows on, and starts to take them early when they wait.
 *
 *				   the work for a row waits for the device
 *	 watching -----------------------------------------------> holding
 *			  <-----------------------------------------------
 *						   probing has ceased to pay
 *
 * All analysis is put off until the first miss, so a cached statement never pays
 * for it.  Watching takes a few nanoseconds for each row.  Where rows pass so
 * fast that this shows, it ends, until one of the subqueries has a miss.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "miscadmin.h"

#include "reader/observe.h"
#include "rows/early_rules.h"
#include "rows/row_window.h"
#include "settings.h"
#include "tuning.h"

typedef struct HeldRows
{
	Interceptor interceptor;
	NodeHints	hints;
	RowSupply	supply;
	RowWindow  *window; /* NULL until the first miss */
	int64		reads_seen;
	bool		is_holding;
	bool		is_ruled_out;
	bool		is_counted; /* this execution, among those that looked ahead */

	uint64 rows_watched;
	int64  watched_since_us;
	bool   has_alarms;
	bool   is_withdrawn;

	/* A scan's own slot, while it shows a held row to WHERE CURRENT OF. */
	TupleTableSlot *scan_slot;
} HeldRows;

typedef struct Alarm
{
	Interceptor interceptor;
	HeldRows   *held;
} Alarm;

static HeldRows *
owner_of(NodeHints *hints)
{
	return (HeldRows *) ((char *) hints - offsetof(HeldRows, hints));
}

static inline bool
saw_miss(const HeldRows *held)
{
	return observed_reads() != held->reads_seen;
}

static void
create_window(HeldRows *held)
{
	RowSupply *supply = &held->supply;

	if (supply->gate == NULL && supply->source->point != HOLD_OUTPUT)
		supply->gate = filter_gate_create(&held->interceptor,
										  supply->source->covers_join_filter);
	held->window = row_window_create(supply);
	held->is_ruled_out = held->window == NULL;
}

static pg_noinline void
consider_holding(HeldRows *held)
{
	EState		 *estate = held->interceptor.node->state;
	RowSupply	 *supply = &held->supply;
	MemoryContext caller;

	if (held->is_ruled_out || !ScanDirectionIsForward(estate->es_direction) ||
		(supply->policy == NULL && read_policy_can_wait()))
		return;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	if (supply->policy == NULL)
		supply->policy = read_policy_create(NULL);
	read_policy_note_miss(supply->policy);
	if (read_policy_looks_ahead(supply->policy))
	{
		if (held->window == NULL)
			create_window(held);
		held->is_holding = held->window && row_window_note_miss(held->window);
	}
	MemoryContextSwitchTo(caller);
}

static void
restore_scan_slot(HeldRows *held)
{
	if (held->scan_slot)
		((ScanState *) held->interceptor.node)->ss_ScanTupleSlot =
			held->scan_slot;
	held->scan_slot = NULL;
}

/* Filters and projects a held row as its node would.  NULL if it is rejected. */
static TupleTableSlot *
finish_row(HeldRows *held, const RowSlots *row)
{
	PlanState *node = held->interceptor.node;
	HoldPoint  point = held->supply.source->point;

	if (point == HOLD_OUTPUT)
		return row->first;
	ResetExprContext(node->ps_ExprContext);
	if (point == HOLD_IN_FILTER && !filter_gate_test(held->supply.gate, row))
		return NULL;
	if (row->inner == NULL)
	{
		held->scan_slot = ((ScanState *) node)->ss_ScanTupleSlot;
		((ScanState *) node)->ss_ScanTupleSlot = row->first;
	}
	return filter_gate_project(held->supply.gate, row);
}

/* Returns NULL at the end, and when it has gone back to watching. */
static pg_noinline TupleTableSlot *
next_held_row(HeldRows *held)
{
	TupleTableSlot *result = NULL;
	WindowResult	outcome = WINDOW_CLOSED;
	RowSlots		row;

	hints_note_activity(&held->hints);
	restore_scan_slot(held);

	/* A cursor that can turn back holds no row from one FETCH to the next. */
	if (!ScanDirectionIsForward(held->interceptor.node->state->es_direction))
	{
		Assert(held->interceptor.held_rows == 0);
		row_window_clear(held->window);
	}
	else
	{
		while (result == NULL &&
			   (outcome = row_window_next(held->window, &row)) == WINDOW_ROW)
		{
			CHECK_FOR_INTERRUPTS();
			held->supply.rows_passed++;
			held->hints.counters.lookahead_scans += !held->is_counted;
			held->is_counted = true;
			result = finish_row(held, &row);
		}
	}
	if (result == NULL)
		row_window_pass_nothing(held->window);
	held->is_holding = outcome != WINDOW_CLOSED;
	held->reads_seen = observed_reads();
	return result;
}

static TupleTableSlot *
sound_alarm_on_miss(Interceptor *self)
{
	HeldRows	   *held = ((Alarm *) self)->held;
	int64			reads_before = observed_reads();
	TupleTableSlot *row = interceptor_call_inner(self);

	if (unlikely(observed_reads() != reads_before) && held->is_withdrawn)
	{
		held->is_withdrawn = false;
		intercept(held->interceptor.node, &held->interceptor);
	}
	return row;
}

static void
set_alarms(HeldRows *held)
{
	foreach_ptr(PlanState, node, held->supply.source->alarm_nodes)
	{
		Alarm *alarm = MemoryContextAlloc(node->state->es_query_cxt,
										  sizeof(Alarm));

		*alarm = (Alarm){{LAYER_OBSERVE, sound_alarm_on_miss}, held};
		intercept(node, &alarm->interceptor);
	}
	held->has_alarms = true;
}

static pg_noinline void
consider_withdrawing(HeldRows *held)
{
	int64 rows = (int64) held->rows_watched - LONG_SCAN;

	if (rows == 0)
		held->watched_since_us = clock_us();
	else if (!held->is_holding && !held->supply.is_forced &&
			 (clock_us() - held->watched_since_us) * NS_PER_US <
				 rows * WATCH_COST_NS * TIME_AT_RISK_DIVISOR)
	{
		held->is_withdrawn = intercept_withdraw(&held->interceptor);
		if (held->is_withdrawn && held->supply.gate)
			filter_gate_forget_row(held->supply.gate);
		if (held->is_withdrawn && !held->has_alarms)
			set_alarms(held);
	}
}

/* After a rejected row.  The call of watch() that follows counts it. */
static bool
needs_attention(void *argument)
{
	HeldRows *held = argument;

	if ((saw_miss(held) && !held->is_ruled_out) ||
		(held->rows_watched + 1) % LONG_SCAN == 0)
		return true;
	held->rows_watched++;
	return false;
}

static inline void
watch(HeldRows *held)
{
	if (unlikely(held->supply.rows_passed == 0))
	{
		held->hints.counters.scans++;
		held->reads_seen = observed_reads();
	}
	if (unlikely(saw_miss(held) || held->supply.is_forced) && !held->is_holding)
		consider_holding(held);
	if (unlikely(++held->rows_watched % LONG_SCAN == 0))
		consider_withdrawing(held);
}

/* The work for a row is done by the parent, between two calls. */
static TupleTableSlot *
next_output_row(Interceptor *self)
{
	HeldRows	   *held = (HeldRows *) self;
	TupleTableSlot *row;

	watch(held);
	if (unlikely(held->is_holding) &&
		((row = next_held_row(held)) != NULL || held->is_holding))
		return row;

	row = interceptor_call_inner(self);

	/* If the very first row was cold, so may be what it leads to. */
	if (unlikely(held->supply.rows_passed == 0) && held->window == NULL &&
		saw_miss(held) && !TupIsNull(row))
	{
		consider_holding(held);
		if (held->is_holding)
		{
			row_window_add(held->window, &(RowSlots){row});
			return next_held_row(held);
		}
	}
	held->supply.rows_passed++;
	held->reads_seen = observed_reads();
	return row;
}

/* The work for a row is done by the node, in a filter that may reject them all. */
static TupleTableSlot *
next_filtered_row(Interceptor *self)
{
	HeldRows  *held = (HeldRows *) self;
	RowSupply *supply = &held->supply;
	GateOrders orders = {NULL, needs_attention, held};

	for (;;)
	{
		TupleTableSlot *result;
		RowSlots		row;

		watch(held);
		if (unlikely(held->is_withdrawn))
			return interceptor_call_inner(self);
		if (unlikely(held->is_holding) &&
			((result = next_held_row(held)) != NULL || held->is_holding))
			return result;

		supply->rows_passed++;
		held->reads_seen = observed_reads();
		if (supply->gate == NULL)
			return interceptor_call_inner(self);
		switch (filter_gate_next(supply->gate, &orders, &row))
		{
			case GATE_NO_ROW:
				return NULL;
			case GATE_PASSED:
				return filter_gate_project(supply->gate, &row);
			case GATE_STOPPED:
				ResetExprContext(self->node->ps_ExprContext);
				break;
		}
	}
}

static void
drop_rows(HeldRows *held)
{
	restore_scan_slot(held);
	if (held->window)
	{
		row_window_clear(held->window);
		row_window_pass_nothing(held->window);
	}
}

/* The next execution starts as this one ended, holding or not. */
static void
rescan(Interceptor *self)
{
	HeldRows *held = (HeldRows *) self;

	drop_rows(held);
	held->supply.rows_passed = 0;
	held->is_counted = false;
}

static void
release_pins(NodeHints *hints)
{
	row_window_release_pins(owner_of(hints)->window);
}

static void
end(NodeHints *hints)
{
	drop_rows(owner_of(hints));
}

static void
find_obstacle(NodeHints *hints, bool verbose)
{
	HeldRows *held = owner_of(hints);

	if (verbose && hints->limitation == NULL)
		hints->limitation = early_rules_for(held->interceptor.node,
											held->supply.source)
								.obstacle;
}

static const HintMethods hint_methods[] = {
	{false, release_pins, end, find_obstacle},
	{true, release_pins, end, find_obstacle},
};

static bool
has_gate(PlanState *node)
{
	for (Interceptor *each = query_node_of(node)->interceptor; each;
		 each = each->inner)
	{
		if (each->layer == LAYER_UNFILTERED)
			return true;
	}
	return false;
}

bool
hold_rows(PlanState *node, PlanState *host, KeySource *source)
{
	HeldRows *held;

	Assert(source->point == HOLD_OUTPUT || filter_gate_fits(node));
	if (source->point != HOLD_OUTPUT && has_gate(node))
		return false;

	held = palloc0_object(HeldRows);
	held->interceptor =
		source->point == HOLD_OUTPUT ?
			(Interceptor){LAYER_OUTPUT, next_output_row, rescan} :
			(Interceptor){LAYER_UNFILTERED, next_filtered_row, rescan};
	held->supply = (RowSupply){.interceptor = &held->interceptor,
							   .source = source,
							   .hints = &held->hints,
							   .is_forced = prefetch_scan_force_lookahead};
	intercept(node, &held->interceptor);
	hints_register(&held->hints, host, &hint_methods[source->ops->has_label]);
	if (source->point == HOLD_IN_FILTER && !source->is_seldom_needed)
		held->supply.gate = filter_gate_create(&held->interceptor,
											   source->covers_join_filter);
	return true;
}
