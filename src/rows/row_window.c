/*
 * row_window.c
 *	  Keeps a node's next rows in hand, with their probes under way.
 *
 * The oldest row is passed on once its probes are done.  While it waits, each
 * arrival makes room for more probes, and more rows are taken to supply them:
 * first those that the query is certain to ask for, then others as far as the
 * statement's budget for speculation goes.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/demand.h"
#include "rows/early_rules.h"
#include "rows/payoff.h"
#include "rows/row_queue.h"
#include "rows/row_window.h"

struct RowWindow
{
	RowSupply	*supply;
	PlanState	*node;
	EarlyRules	 rules;
	GateOrders	 orders;
	List		*early_conditions; /* ExprStates */
	ExprContext *key_context;

	RowQueue  queue;
	ProbeSet *probes; /* NULL until needed */
	Payoff	  payoff;

	Speculation *speculation;
	PlanState	*pausable_source;
	Work		 unfinished_search; /* goes to the row that it finds */
	int64 pages_per_row; /* that the latest probes were expected to read */

	bool has_ended;
};

/* Stock will run these conditions again, so the time counts against us. */
static bool
passes_early_conditions(void *argument, ExprContext *context)
{
	RowWindow *window = argument;
	KeySource *source = window->supply->source;
	int		   count = list_length(window->early_conditions);

	if (count > 0 && source->ops->conditions_before_keys)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
		RowSlots row = filter_gate_row_at_hand(window->supply->gate);
		int before_keys = source->ops->conditions_before_keys(source, &row);

		count = Min(count, before_keys);
		MemoryContextSwitchTo(caller);
	}
	if (count == 0)
		return true;

	payoff_lap(&window->payoff);
	for (int i = 0; i < count; i++)
	{
		if (!ExecQual(list_nth(window->early_conditions, i), context))
			return false;
	}
	payoff_spend(&window->payoff, window->supply->policy);
	return true;
}

/* Returns NULL, with the reason in the hints, if no row may be taken early. */
RowWindow *
row_window_create(RowSupply *supply)
{
	PlanState *node = supply->interceptor->node;
	KeySource *source = supply->source;
	RowWindow *window;

	supply->hints->limitation = early_rules_for(node, source).obstacle;
	if (supply->hints->limitation == NULL)
		supply->hints->limitation = source->ops->prepare(source);
	if (supply->hints->limitation == NULL)
		supply->hints->limitation = early_rules_for(node, source).obstacle;
	if (supply->hints->limitation)
		return NULL;

	window = palloc0_object(RowWindow);
	window->supply = supply;
	window->node = node;
	window->rules = early_rules_for(node, source);
	window->key_context = CreateExprContext(node->state);
	window->speculation = speculation_of(node->state);

	/* A full window of larger rows would not fit. */
	window->queue.query = query_state_of(node->state);
	window->queue.max_copy =
		Max((Size) work_mem * 1024 / (2 * Max(read_depth(NULL), 1)),
			2 * BLCKSZ);

	/* With no parent, these few evaluations are not compiled by JIT. */
	if (source->point == HOLD_IN_FILTER)
	{
		foreach_ptr(Node, condition, source->early_conditions)
			window->early_conditions =
				lappend(window->early_conditions,
						ExecInitQual(list_make1(condition), NULL));
		window->orders = (GateOrders){passes_early_conditions, NULL, window};
	}

	if (window->rules.only_certain == NULL &&
		(window->pausable_source = speculation_prepare(node)) == NULL)
		window->rules.only_certain =
			"rows that may not be needed could take long to find";
	return window;
}

static bool
pays(const RowWindow *window)
{
	return window->supply->is_forced ||
		   (payoff_is_good(&window->payoff) &&
			read_policy_looks_ahead(window->supply->policy));
}

/* A row has had to wait for the device.  Returns whether to look ahead. */
bool
row_window_note_miss(RowWindow *window)
{
	payoff_save_up(&window->payoff, window->supply->policy);
	return pays(window);
}

static bool
fetch_row(RowWindow *window, RowSlots *row)
{
	const RowSupply *supply = window->supply;

	if (supply->gate)
		return filter_gate_next(supply->gate, &window->orders, row) ==
			   GATE_PASSED;
	*row = (RowSlots){interceptor_call_inner(supply->interceptor)};
	return !TupIsNull(row->first);
}

static void
create_probes(RowWindow *window)
{
	KeySource	 *source = window->supply->source;
	MemoryContext caller;

	source->target_memory =
		AllocSetContextCreate(window->node->state->es_query_cxt,
							  "prefetch_scan probes", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(source->target_memory);
	window->probes = probe_set_create(window->supply->policy,
									  &window->supply->hints->counters);
	MemoryContextSwitchTo(caller);
}

static void
free_probes(RowWindow *window)
{
	KeySource *source = window->supply->source;

	probe_set_reset(window->probes);
	MemoryContextDelete(source->target_memory);
	source->target_memory = source->targets = NULL;
	window->probes = NULL;
}

static int64
probe_keys(RowWindow *window, HeldRow *row, bool is_certain)
{
	KeySource	 *source = window->supply->source;
	ExprContext	 *context = window->key_context;
	MemoryContext own_memory = context->ecxt_per_tuple_memory;
	MemoryContext caller = MemoryContextSwitchTo(row->probes.memory);
	KeyRow		  key_row = {context,
							 &row->slots,
							 &row->slots.note,
							 window->probes,
							 &row->probes,
							 is_certain,
						 is_certain ? PG_INT64_MAX :
										  speculation_room(window->speculation).pages};
	int64		  pages;

	row_slots_show(&row->slots, context);
	context->ecxt_per_tuple_memory = row->probes.memory;
	pages = source->ops->probe_row(source, &key_row);
	context->ecxt_per_tuple_memory = own_memory;
	MemoryContextSwitchTo(caller);
	return pages;
}

/*
 * The first row is one that the parent is asking for.  If the parent itself may
 * be running on speculation, or may stop halfway through the row, then even
 * that one is not certain.
 */
static void
hold_row(RowWindow *window, const RowSlots *slots, bool is_certain)
{
	HeldRow *row;
	Work	 probing = {0};

	payoff_lap(&window->payoff);
	if (window->probes == NULL)
		create_probes(window);
	row = row_queue_push(&window->queue, slots, window->probes);
	window->supply->interceptor->held_rows++;
	window->supply->hints->counters.rows_buffered++;

	if ((is_certain || window->supply->source->risk == RISK_NONE) &&
		!any_param_is_pending(window->node->state, window->rules.params))
		probing.pages = probe_keys(window, row, is_certain);
	window->pages_per_row = probing.pages;
	if (is_certain)
		probing.pages = 0;
	speculation_charge(window->speculation, probing);
	row->speculated = window->unfinished_search;
	row->speculated.pages += probing.pages;
	window->unfinished_search = (Work){0};

	row_queue_measure(&window->queue, row);
	payoff_spend(&window->payoff, window->supply->policy);
}

/* Takes a row that the node has just returned. */
void
row_window_add(RowWindow *window, const RowSlots *row)
{
	hold_row(window, row, demand_on(window->supply->interceptor).rows > 0);
}

/* Returns whether there was one. */
static bool
note_outcome(RowWindow *window, bool found)
{
	window->has_ended = !found && !speculation_take_pause(window->speculation);
	return found;
}

static bool
take_row(RowWindow *window, bool is_certain)
{
	RowSlots row;

	if (!note_outcome(window, fetch_row(window, &row)))
		return false;
	hold_row(window, &row, is_certain);
	return true;
}

/* Under a LIMIT, the rows so far tell how many more it is likely to take. */
static bool
is_likely_needed(const RowWindow *window, const Demand *demand)
{
	return demand->limit == NULL ||
		   row_queue_length(&window->queue) <
			   (double) limit_rows_left(demand->limit) *
				   Max(window->supply->rows_passed, 1) /
				   Max(demand->limit->position, 1);
}

static bool
take_row_on_speculation(RowWindow *window, const Demand *demand)
{
	RowSearch search = {window->pausable_source, window->supply->is_forced};
	RowSlots  row;
	Work	  cost;
	bool	  found;

	if (!is_likely_needed(window, demand))
		return false;
	if (window->rules.only_certain)
	{
		window->supply->hints->limitation = window->rules.only_certain;
		return false;
	}

	search.allowance = speculation_room(window->speculation);
	search.allowance.nanoseconds += window->payoff.balance_ns;

	/* A row whose probes were cut short would wait for the rest of its pages. */
	if (search.allowance.pages <= window->pages_per_row ||
		(search.allowance.nanoseconds <= 0 && !search.is_forced))
		return false;

	speculation_begin_search(window->speculation, &search);
	found = note_outcome(window, fetch_row(window, &row));
	cost = speculation_end_search(window->speculation, &search, found);
	speculation_charge(window->speculation, cost);
	window->unfinished_search.pages += cost.pages;
	window->unfinished_search.nanoseconds += cost.nanoseconds;
	if (found)
		hold_row(window, &row, false);
	return found;
}

/* Returns false if there is no point in trying again before the next row is used. */
static bool
take_more_rows(RowWindow *window, const Demand *demand)
{
	const KeySource *source = window->supply->source;

	while (probe_set_has_room(window->probes))
	{
		CHECK_FOR_INTERRUPTS();
		if (window->has_ended || !row_queue_has_room(&window->queue) ||
			!pays(window) ||
			(source->max_rows > 0 &&
			 row_queue_length(&window->queue) >= source->max_rows) ||
			any_param_is_pending(window->node->state, window->rules.params))
			return false;
		if (row_queue_length(&window->queue) < demand->rows ?
				!take_row(window, true) :
				!take_row_on_speculation(window, demand))
			return false;

		/* The next row may have to wait too, while arrivals are left lying. */
		if (probe_set_has_arrival(window->probes))
			break;
	}
	return true;
}

/*
 * A read's place is given to the next only when its block is collected, so
 * arrivals come before new rows.  Even a row that is ready stops for one in each
 * lane: its parent may wait for long before it calls again.
 */
static void
finish_oldest_row(RowWindow *window, const Demand *demand)
{
	bool may_take_more = take_more_rows(window, demand);

	for (int collected = 0;
		 !probe_group_is_done(&row_queue_oldest(&window->queue)->probes) ||
		 (collected < PROBE_LANES && probe_set_has_arrival(window->probes));
		 collected++)
	{
		payoff_lap(&window->payoff);
		probe_set_wait(window->probes);
		payoff_wait(&window->payoff, window->supply->policy);
		if (may_take_more && !probe_set_has_arrival(window->probes))
			may_take_more = take_more_rows(window, demand);
	}
}

static HeldRow *
pass_row(RowWindow *window)
{
	KeySource *source = window->supply->source;
	HeldRow	  *row = row_queue_pop(&window->queue);

	window->supply->interceptor->held_rows--;
	speculation_refund(window->speculation, row->speculated);
	if (source->ops->next_row)
	{
		MemoryContext caller = MemoryContextSwitchTo(row->probes.memory);

		source->ops->next_row(source, &row->slots);
		MemoryContextSwitchTo(caller);
	}
	return row;
}

/* The next row, if there is one, will not come from the window. */
void
row_window_pass_nothing(RowWindow *window)
{
	KeySource *source = window->supply->source;

	if (source->ops->next_row)
		source->ops->next_row(source, NULL);
}

static WindowResult
pass_no_row(RowWindow *window)
{
	if (!window->has_ended)
		speculation_pass_pause_on(window->speculation);
	else if (window->probes && window->node->plan->extParam == NULL)
	{
		/* Of many partitions, only those that are running keep their readers. */
		free_probes(window);
	}
	return WINDOW_NO_ROW;
}

/* The row has its pages in shared buffers, and lasts until the next call. */
WindowResult
row_window_next(RowWindow *window, RowSlots *row)
{
	Demand demand = demand_on(window->supply->interceptor);

	row_queue_free_current(&window->queue);
	if (row_queue_length(&window->queue) == 0)
	{
		if (!window->has_ended && !pays(window))
		{
			row_window_clear(window);
			return WINDOW_CLOSED;
		}
		if (window->has_ended || !take_row(window, demand.rows > 0))
			return pass_no_row(window);
	}

	finish_oldest_row(window, &demand);
	*row = pass_row(window)->slots;
	return WINDOW_ROW;
}

void
row_window_release_pins(RowWindow *window)
{
	if (window->probes)
		probe_set_release_pins(window->probes);
}

/*
 * What was spent on rows that are dropped here stays charged, so a node that is
 * rescanned again and again cannot waste the budget each time.
 */
void
row_window_clear(RowWindow *window)
{
	if (window->probes)
		probe_set_reset(window->probes);
	while (row_queue_length(&window->queue) > 0)
		row_queue_pop(&window->queue);
	row_queue_free_current(&window->queue);
	window->supply->interceptor->held_rows = 0;
	window->unfinished_search = (Work){0};
	window->has_ended = false;
}
