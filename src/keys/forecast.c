/*
 * forecast.c
 *	  Keeps the probes for a source's coming rows ahead of the statement.
 *
 *			   passed | current |  probes done | in flight | not seen yet
 *	rows	 . . . 16 |   17	|  18 19 20 21 | 22 ... 53 | 54 . . .
 *
 * A source is whatever can tell where the statement is, and what comes next.  It
 * has no budget, ramp or timing of its own.  A forecast sleeps until the statement
 * waits for the device.  Then it takes a step whenever it is given control: it
 * peeks at further rows while the device has room and the account allows, and
 * returns when the current row's pages have arrived.  The others stay in flight.
 *
 * If a step opens a relation of its own, it is a burst: all probes are finished
 * at once, and the next step is put off until their rows have been passed.
 *
 * Nothing flows from here to the plan, and an error ends only the look-ahead.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "portability/instr_time.h"
#include "utils/memutils.h"

#include "core/hint_guard.h"
#include "keys/forecast.h"
#include "reader/observe.h"
#include "settings.h"
#include "tuning.h"

typedef struct Step
{
	Forecast *forecast;
	Reach	  reach;
	Peek	 *spare; /* whose row needed no probe */
	bool	  has_more_rows;
	bool	  has_read;
	int64	  cpu_ns; /* as of the last charge */
} Step;

void
forecaster_init(Forecaster *forecaster, MemoryContext memory, Relation deepest,
				int64 reads_before)
{
	*forecaster = (Forecaster){0};
	account_init(&forecaster->account, memory, deepest, reads_before);
}

/* Once it is resolved, the coming rows are peeked at again. */
void
forecaster_raise_doubt(Forecaster *forecaster, Doubt *doubt)
{
	MemoryContext caller = MemoryContextSwitchTo(forecaster->account.memory);

	if (!doubt->is_raised)
		forecaster->doubts = lappend(forecaster->doubts, doubt);
	doubt->is_raised = true;
	MemoryContextSwitchTo(caller);
}

void
forecaster_resolve_doubts(Forecaster *forecaster)
{
	foreach_ptr(Doubt, doubt, forecaster->doubts)
	{
		if (!doubt->is_resolved(doubt))
			continue;
		doubt->is_raised = false;
		forecaster->doubts = foreach_delete_current(forecaster->doubts, doubt);
		forecaster->doubts_resolved++;
	}
}

/* The statement has read something.  Returns whether forecasts should wake. */
bool
forecaster_note_misses(Forecaster *forecaster)
{
	if (forecaster->has_failed || !account_note_misses(&forecaster->account))
		return false;
	forecaster_resolve_doubts(forecaster);
	return true;
}

static inline int64
current_number(Forecast *forecast)
{
	return peeks_current_number(&forecast->ahead);
}

/* Gives up the probes under way, and all rows from the first that is unfinished. */
static void
end_work(Forecast *forecast)
{
	dlist_mutable_iter position;
	int64			   last_done = forecast->position;
	bool			   is_cut = false;

	if (forecast->work == NULL)
		return;
	probe_set_end(forecast->work->probes);
	burst_close(forecast->work);

	dclist_foreach_modify(position, &forecast->ahead.peeks)
	{
		Peek *peek = dclist_container(Peek, link, position.cur);

		if (!is_cut && !probe_group_is_done(&peek->group))
		{
			is_cut = true;
			forecast->peeked_through = last_done;
			forecast->ahead.next_number = peek->row.number;
		}
		last_done = Max(last_done, peek->position);
		if (is_cut)
			peek_remove(peek);
		else
			peek_free_rows(peek);
	}

	MemoryContextDelete(forecast->work->memory);
	forecast->work = NULL;
	forecast->targets = NIL;
}

/* For a rescan, and for a source that has ended or has ceased to pay. */
void
forecast_stop(Forecast *forecast)
{
	forecast->ahead.is_too_coarse = false;
	if (!forecast->is_awake)
		return;

	end_work(forecast);
	ledger_close(&forecast->ledger, current_number(forecast) + 1);
	peeks_forget(&forecast->ahead);
	dlist_delete(&forecast->in_awake);
	forecast->is_awake = false;
	if (forecast->ops->sleep)
		forecast->ops->sleep(forecast);
}

/* Of many partitions, only those that are running keep their readers. */
static void
stop_finished_forecasts(Forecaster *forecaster)
{
	dlist_mutable_iter position;
	int				   looks = 0;

	dlist_foreach_modify(position, &forecaster->awake)
	{
		Forecast *other = dlist_container(Forecast, in_awake, position.cur);

		if (other->ops->position(other) == NO_POSITION)
			forecast_stop(other);
		if (++looks == CHILDREN_PER_CHECK)
			break;
	}
}

/* A trial is one row, and goes on only if that starts a read. */
void
forecast_wake(Forecast *forecast, bool is_trial)
{
	Forecaster *forecaster = forecast->forecaster;

	forecast->fruitless_ns = forecast->fruitless_bursts = 0;
	forecast->is_trial = is_trial && !forecast->is_awake;
	if (forecast->is_awake || forecast->ahead.is_too_coarse ||
		forecaster->has_failed)
		return;

	stop_finished_forecasts(forecaster);
	dlist_push_head(&forecaster->awake, &forecast->in_awake);
	forecast->is_awake = true;
	forecast->is_burst = false;
	ledger_init(&forecast->ledger, &forecaster->account);
	forecast->position = forecast->peeked_through = NO_POSITION;
	forecast->first_number = forecast->ahead.next_number;
	forecast->doubts_resolved = forecaster->doubts_resolved;
}

static void
begin_work(Forecast *forecast)
{
	MemoryContext memory =
		AllocSetContextCreate(forecast->ledger.account->memory,
							  "prefetch_scan probes", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	forecast->work = palloc0_object(Burst);
	forecast->work->memory = memory;
	forecast->work->probes = probe_set_create(&forecast->ledger);
	forecast->is_burst = forecast->burst_interval > 0;
	MemoryContextSwitchTo(caller);
}

/* The forecast's target for a search, which the caller tells from others by a number. */
ProbeTarget *
peek_target(Peek *peek, int number, const ProbeShape *shape, Counters *counters)
{
	Forecast	 *forecast = peek->forecast;
	MemoryContext caller = MemoryContextSwitchTo(forecast->work->memory);
	ListCell	 *cell;

	while (list_length(forecast->targets) <= number)
		forecast->targets = lappend(forecast->targets, NULL);
	cell = list_nth_cell(forecast->targets, number);
	if (lfirst(cell) == NULL)
		lfirst(cell) = probe_target_create(forecast->work->probes, shape,
										   counters);
	MemoryContextSwitchTo(caller);
	return lfirst(cell);
}

/* Makes this step a burst. */
Burst *
peek_burst(Peek *peek)
{
	peek->forecast->is_burst = true;
	return peek->forecast->work;
}

static void
charge_time(Step *step)
{
	Forecast *forecast = step->forecast;
	int64	  time_ns = cpu_time_ns() - step->cpu_ns;

	step->cpu_ns += time_ns;
	if (!account_charge(forecast->ledger.account, &time_ns))
		forecast->fruitless_ns += time_ns;
	else
	{
		forecast->fruitless_ns = 0;
		forecast->is_trial = false;
		step->has_read = true;
	}
}

/* Another source may keep the account solvent, but this one has to earn its keep. */
static bool
pays(const Forecast *forecast)
{
	const Account *account = forecast->ledger.account;

	return account_is_solvent(account) &&
		   (prefetch_scan_force_lookahead ||
			(!(forecast->is_trial && forecast->peeked_through != NO_POSITION) &&
			 forecast->fruitless_ns <
				 read_policy_latency_us(account->policy) * NS_PER_US &&
			 forecast->fruitless_bursts < SAMPLE_SIZE));
}

static inline int64
rows_ahead(Forecast *forecast)
{
	return forecast->ahead.next_number - current_number(forecast);
}

static bool
may_peek(const Step *step)
{
	Forecast *forecast = step->forecast;
	int64	  ahead = rows_ahead(forecast);

	return step->has_more_rows && !forecast->ahead.is_too_coarse &&
		   pays(forecast) &&
		   (ahead == 0 ||
			(ahead < step->reach.likely &&

			 burst_has_room(forecast->work) &&
			 peeks_have_room(&forecast->ahead,
							 MemoryContextMemAllocated(forecast->work->memory,
													   false)) &&
			 probe_set_has_room(forecast->work->probes,
								ahead < step->reach.certain)));
}

static Peek *
prepare_peek(Step *step)
{
	Forecast	 *forecast = step->forecast;
	Peek		 *peek = step->spare;
	int64		  ahead = rows_ahead(forecast);
	bool		  is_certain = ahead < step->reach.certain;
	int64		  reach = is_certain ? step->reach.certain : step->reach.likely;
	MemoryContext memory;

	if (peek)
		MemoryContextReset(memory = peek->row.memory);
	else
	{
		peek = step->spare =
			MemoryContextAlloc(forecast->ledger.account->memory, sizeof(Peek));
		memory = AllocSetContextCreate(forecast->work->memory,
									   "prefetch_scan row",
									   ALLOCSET_SMALL_SIZES);
	}
	*peek = (Peek){{memory, forecast->ahead.next_number, is_certain},
				   {&peek->row, NULL, 1},
				   forecast,
				   &forecast->ahead,
				   (int) Min(reach - ahead, MAX_KEYS_AHEAD),
				   1};
	return peek;
}

/* Returns whether the row, if there was one, has probes. */
static bool
peek_at_next_row(Step *step)
{
	Forecast	 *forecast = step->forecast;
	Peek		 *peek = prepare_peek(step);
	MemoryContext caller = MemoryContextSwitchTo(peek->row.memory);

	step->has_more_rows = forecast->ops->peek(forecast, peek);
	MemoryContextSwitchTo(caller);
	probe_group_release(&peek->group);
	if (step->has_more_rows)
		forecast->peeked_through = peek->position;

	if (!peek_join_list(peek))
		return false;
	step->spare = NULL;
	return true;
}

/* Rows that are rejected are timed together, the more the longer that goes on. */
static void
peek_at_rows(Step *step)
{
	Forecast *forecast = step->forecast;
	int64	  rejected = 0;

	peeks_free_finished(&forecast->ahead);
	while (may_peek(step))
	{
		CHECK_FOR_INTERRUPTS();
		if (!peek_at_next_row(step))
		{
			rejected++;
			if (rejected % ROWS_PER_TIMING == 0 ||
				(rejected < ROWS_PER_TIMING &&
				 (rejected & (rejected - 1)) == 0))
				charge_time(step);
			continue;
		}

		probe_set_advance(forecast->work->probes, current_number(forecast));
		peeks_free_finished(&forecast->ahead);
		charge_time(step);
		if (!forecast->forecaster->is_set_up)
			account_forgive(forecast->ledger.account);
		forecast->forecaster->is_set_up = true;

		/* A read's place is given to the next only when its block is collected. */
		if (probe_set_has_arrival(forecast->work->probes))
			break;
	}
}

/* Rows that the statement has passed keep their place until their reads are over. */
static void
remove_passed_peeks(Forecast *forecast, bool may_wait)
{
	Peek *peek;

	while ((peek = peeks_oldest(&forecast->ahead)) != NULL &&
		   peek->position < forecast->position)
	{
		if (!probe_group_is_done(&peek->group))
		{
			if (!may_wait)
				break;
			peek->row.is_abandoned = true;
			probe_set_advance(forecast->work->probes, peek->row.number);
			while (!probe_group_is_done(&peek->group) &&
				   probe_set_wait(forecast->work->probes))
				;
			if (!probe_group_is_done(&peek->group))
				break;
		}
		peek_remove(peek);
	}
	ledger_settle(&forecast->ledger, current_number(forecast));
}

static bool
current_row_is_ready(Forecast *forecast)
{
	dlist_iter position;

	dclist_foreach(position, &forecast->ahead.peeks)
	{
		const Peek *peek = dclist_container(Peek, link, position.cur);

		if (peek->position - (peek->rows - 1) > forecast->position)
			break;
		if (!probe_group_is_done(&peek->group))
			return false;
	}
	return true;
}

/*
 * Even when the row is ready, a step stops for an arrival of each kind, since
 * the statement may wait for long before the next step.  For rows that are
 * certain it takes all arrivals, which lead to the reads of the next join.
 */
static void
run_probes(Step *step)
{
	Forecast *forecast = step->forecast;
	ProbeSet *probes = forecast->work->probes;

	probe_set_advance(probes, current_number(forecast));
	for (int collected = 0;; collected++)
	{
		if (!probe_set_has_arrival(probes))
			peek_at_rows(step);

		if (!forecast->is_burst && current_row_is_ready(forecast) &&
			((collected >= 2 && rows_ahead(forecast) > step->reach.certain) ||
			 !probe_set_has_arrival(probes)))
			break;
		if (!probe_set_wait(probes) && !may_peek(step))
			break;
	}
}

static void
take_step(void *argument)
{
	Step	 *step = argument;
	Forecast *forecast = step->forecast;
	bool	  was_burst = forecast->work == NULL;

	step->cpu_ns = cpu_time_ns();
	remove_passed_peeks(forecast, true);
	if (forecast->work == NULL)
		begin_work(forecast);

	if (was_burst || forecast->peeked_through < forecast->position)
	{
		if (was_burst)
			peeks_forget(&forecast->ahead);
		forecast->ops->seek(forecast);
	}

	step->reach = forecast->ops->reach(forecast, current_number(forecast) -
													 forecast->first_number);
	step->reach.likely =
		observed_amount((int) Min(step->reach.likely, PG_INT32_MAX));
	run_probes(step);

	if (step->spare)
	{
		MemoryContextDelete(step->spare->row.memory);
		pfree(step->spare);
	}
	if (forecast->is_burst)
		end_work(forecast);
	charge_time(step);
	if (forecast->is_burst)
		forecast->fruitless_bursts = step->has_read ?
										 0 :
										 forecast->fruitless_bursts + 1;
}

/* The readers of all forecasts have lost their owner, so none is touched again. */
static void
give_up(void *argument)
{
	Forecast  *forecast = ((Step *) argument)->forecast;
	dlist_iter position;

	forecast->forecaster->has_failed = true;
	dlist_foreach(position, &forecast->forecaster->awake)
		dlist_container(Forecast, in_awake, position.cur)->is_awake = false;
	if (forecast->work)
		toast_flags_refresh(&forecast->work->toast_flags);
}

static bool
needs_step(Forecast *forecast, bool has_moved)
{
	if (forecast->work == NULL)
		return has_moved &&
			   forecast->position + Max(forecast->burst_interval, 1) >
				   forecast->peeked_through;
	if (probe_set_is_idle(forecast->work->probes))
		return has_moved &&
			   dclist_count(&forecast->ahead.peeks) <= BATCH_LAG_ROWS;
	return has_moved || !current_row_is_ready(forecast);
}

/* Is it one of several rows that were peeked at together, and not their first? */
static bool
is_within_peek(Forecast *forecast, int64 position)
{
	const Peek *peek = peeks_oldest(&forecast->ahead);

	return peek && position <= peek->position &&
		   position > peek->position - (peek->rows - 1);
}

static void
restart(Forecast *forecast)
{
	end_work(forecast);
	peeks_forget(&forecast->ahead);
	forecast->position = forecast->peeked_through = NO_POSITION;
	forecast->doubts_resolved = forecast->forecaster->doubts_resolved;
}

/*
 * Call where the statement is about to use a row's keys.  is_last_chance says that
 * there may be no call for the rows that are left.
 */
void
forecast_keep_pace(Forecast *forecast, bool is_last_chance)
{
	Forecaster *forecaster = forecast->forecaster;
	Step		step = {forecast, .has_more_rows = true};
	int64		position;
	int64		reads_before;
	bool		has_moved;

	if (!forecast->is_awake)
		return;
	position = forecast->ops->position(forecast);
	if (position == NO_POSITION || position < forecast->position)
	{
		forecast_stop(forecast);
		return;
	}
	if (forecast->doubts_resolved != forecaster->doubts_resolved)
		restart(forecast);

	has_moved = position > forecast->position &&
				!is_within_peek(forecast, position);
	forecast->position = position;
	remove_passed_peeks(forecast, false);
	if (!needs_step(forecast, has_moved) && !is_last_chance)
		return;

	reads_before = observed_reads();
	try_work_for_hint(take_step, give_up, &step, &forecaster->owner);
	forecaster->account.own_reads += observed_reads() - reads_before;

	if (forecast->ahead.is_too_coarse)
	{
		forecast_stop(forecast);
		forecast->ahead.is_too_coarse = true;
	}
	else if (!pays(forecast) && forecast->ledger.pending == 0 &&
			 dclist_count(&forecast->ahead.peeks) <= 1)
		forecast_stop(forecast);
}

/* A FETCH has ended.  Requests and advice stay in force. */
void
forecaster_release_pins(Forecaster *forecaster)
{
	dlist_iter position;

	if (forecaster->owner == NULL)
		return;
	dlist_foreach(position, &forecaster->awake)
	{
		const Forecast *forecast = dlist_container(Forecast, in_awake,
												   position.cur);

		if (forecast->work)
			probe_set_release_pins(forecast->work->probes);
	}
	release_hint_owner(&forecaster->owner);
}

/* Judges the pages that are still pending. */
void
forecaster_end(Forecaster *forecaster)
{
	while (!forecaster->has_failed && !dlist_is_empty(&forecaster->awake))
		forecast_stop(
			dlist_head_element(Forecast, in_awake, &forecaster->awake));
	release_hint_owner(&forecaster->owner);
}
