/*
 * speculation.c
 *	  Bounds the work that goes into rows which the query may never ask for.
 *
 * One more row can cost a whole table, if a filter rejects all the rest.  So a
 * search for such a row has an allowance, and is paused when that is used up:
 * the scan at the bottom returns no row, as if it had ended.  That is done only
 * through nodes that pass an end on without remembering it, so the next call
 * goes on where this one stopped.  Through other nodes, only rows that are
 * certain to be needed are fetched early.
 *
 * The allowance comes from one budget for the statement, which grows with what
 * the statement spends on demand.  A row's cost is refunded when it is used.
 */
#include "postgres.h"

#include "executor/instrument.h"

#include "query/index_plan.h"
#include "query/query_state.h"
#include "reader/observe.h"
#include "rows/filter_gate.h"
#include "rows/pausable_plans.h"
#include "rows/speculation.h"
#include "scan/index_scan.h"
#include "tuning.h"

struct Speculation
{
	Work	   start;
	Work	   outstanding;
	RowSearch *search; /* the innermost that is under way */
	bool	   is_paused;
};

typedef struct Pauser
{
	Interceptor	 base;
	Speculation *speculation;
	FilterGate	*gate; /* NULL unless the node has a filter to get out of */
} Pauser;

static Work
work_so_far(void)
{
	int64 pages = observed_reads();

	return (Work){pages, clock_ns()};
}

static Work
work_since(Work start)
{
	Work now = work_so_far();

	return (Work){now.pages - start.pages, now.nanoseconds - start.nanoseconds};
}

Speculation *
speculation_of(EState *estate)
{
	QueryState *query = query_state_of(estate);

	if (query->speculation == NULL)
	{
		query->speculation = MemoryContextAllocZero(estate->es_query_cxt,
													sizeof(Speculation));
		query->speculation->start = work_so_far();
	}
	return query->speculation;
}

/*
 * Half as many pages as were read on demand, since a scan that is ahead of its
 * rows may waste the other half.
 */
Work
speculation_room(const Speculation *speculation)
{
	Work spent = work_since(speculation->start);
	Work open = speculation->outstanding;

	return (Work){SPECULATIVE_PAGES_AT_START +
					  Max(spent.pages - open.pages, 0) / 2 - open.pages,
				  spent.nanoseconds / TIME_AT_RISK_DIVISOR - open.nanoseconds};
}

void
speculation_charge(Speculation *speculation, Work work)
{
	speculation->outstanding.pages += work.pages;
	speculation->outstanding.nanoseconds += work.nanoseconds;
}

void
speculation_refund(Speculation *speculation, Work work)
{
	speculation_charge(speculation, (Work){-work.pages, -work.nanoseconds});
	Assert(speculation->outstanding.pages >= 0);
}

/* Once for each page is often enough to read the clock. */
static bool
allowance_is_used(void *argument)
{
	RowSearch *search = argument;
	int64	   touched = pages_touched();
	Work	   used;

	if (touched == search->pages_touched)
		return false;
	search->pages_touched = touched;
	if (search->is_forced)
		return touched - search->touched_at_start >= search->allowance.pages;
	used = work_since(search->start);
	return used.pages >= search->allowance.pages ||
		   used.nanoseconds >= search->allowance.nanoseconds;
}

/* Our own scans also ask between rows that are dead, or fail a recheck. */
static bool
scan_should_pause(void *argument)
{
	Pauser	  *pauser = argument;
	RowSearch *search = pauser->speculation->search;

	if (search && search->source == pauser->base.node &&
		allowance_is_used(search))
		pauser->speculation->is_paused = true;
	return pauser->speculation->is_paused;
}

static TupleTableSlot *
next_row_or_pause(Interceptor *self)
{
	Pauser	  *pauser = (Pauser *) self;
	RowSearch *search = pauser->speculation->search;
	GateOrders orders = {NULL, allowance_is_used, search};
	RowSlots   row;
	GateResult result = GATE_STOPPED;

	if (likely(search == NULL || search->source != self->node))
		return interceptor_call_inner(self);

	/* A bounded Sort raises an error if it is asked for one row too many. */
	if (!allowance_is_used(search) &&
		!(IsA(self->node, SortState) && ((SortState *) self->node)->bounded))
	{
		if (pauser->gate == NULL)
			return interceptor_call_inner(self);
		result = filter_gate_next(pauser->gate, &orders, &row);
	}
	if (result == GATE_PASSED)
		return filter_gate_project(pauser->gate, &row);
	pauser->speculation->is_paused |= result == GATE_STOPPED;
	return NULL;
}

/*
 * Makes the search for the node's next row one that can be paused.  Returns the
 * node that will do the pausing, or NULL if there is no way.
 */
PlanState *
speculation_prepare(PlanState *node)
{
	PlanState *source = pausable_source_of(node);
	Pauser	  *pauser;

	if (source == NULL)
		return NULL;
	for (Interceptor *each = query_node_of(source)->interceptor; each;
		 each = each->inner)
	{
		if (each->layer == LAYER_PAUSE)
			return source;
	}

	pauser = MemoryContextAllocZero(node->state->es_query_cxt, sizeof(Pauser));
	pauser->base = (Interceptor){LAYER_PAUSE, next_row_or_pause};
	pauser->speculation = speculation_of(node->state);
	intercept(source, &pauser->base);
	if (is_prefetch_index_scan(source->plan))
		index_scan_allow_pauses(source, scan_should_pause, pauser);
	if (source->qual && filter_gate_fits(source))
		pauser->gate = filter_gate_create(&pauser->base, false);
	return source;
}

void
speculation_begin_search(Speculation *speculation, RowSearch *search)
{
	search->start = work_so_far();
	search->pages_touched = search->touched_at_start = pages_touched();
	search->enclosing = speculation->search;
	speculation->search = search;
}

/* Returns what the search has cost. */
Work
speculation_end_search(Speculation *speculation, RowSearch *search, bool found)
{
	Work cost = work_since(search->start);

	Assert(speculation->search == search);
	speculation->search = search->enclosing;
	if (search->is_forced && !found)
		cost.pages = pages_touched() - search->touched_at_start;
	return cost;
}

bool
speculation_take_pause(Speculation *speculation)
{
	bool was_paused = speculation->is_paused;

	speculation->is_paused = false;
	return was_paused;
}

/* For one who took a pause that was meant for a search further up. */
void
speculation_pass_pause_on(Speculation *speculation)
{
	Assert(speculation->search != NULL);
	speculation->is_paused = true;
}
