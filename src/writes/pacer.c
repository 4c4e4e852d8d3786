/*
 * pacer.c
 *	  Decides when the writes to a table get a burst, and for how many rows.
 *
 * Bursts start once writes wait for the device, and double in size while they
 * find pages to read.  They stop when they have cost more time than they saved,
 * or have found everything cached several times over.
 *
 * A statement that writes one row cannot learn this in time, so the backend
 * remembers it for each table, and all writes share one read policy.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "reader/observe.h"
#include "settings.h"
#include "writes/pacer.h"

/* A table that loses its place to another is merely taken for a cached one. */
#define REMEMBERED_TABLES 256

static WriteHistory histories[REMEMBERED_TABLES];

/* The latest bursts, whatever their tables, that have found nothing to read. */
static int idle_bursts;

static WriteHistory *
place_of(Oid table)
{
	return &histories[murmurhash32(table) % REMEMBERED_TABLES];
}

/*
 * A policy keeps the settings that it was made with.  It also goes on believing
 * in the device for as long as it is given no block to advise.  In either case
 * we start afresh, so never call this within a burst.
 */
static ReadPolicy *
current_policy(void)
{
	static MemoryContext memory;
	static ReadPolicy	*policy;
	static int			 depth;
	static bool			 is_forced;
	MemoryContext		 caller;

	if (policy && idle_bursts < SAMPLE_SIZE && depth == read_depth(NULL) &&
		is_forced == prefetch_scan_force_lookahead)
		return policy;
	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "prefetch_scan writes",
									   ALLOCSET_SMALL_SIZES);
	depth = read_depth(NULL);
	is_forced = prefetch_scan_force_lookahead;
	idle_bursts = 0;
	policy = NULL;
	MemoryContextReset(memory);
	caller = MemoryContextSwitchTo(memory);
	policy = read_policy_create(NULL);
	MemoryContextSwitchTo(caller);
	return policy;
}

/*
 * For a write of one row.  If nothing at all has been read since the last such
 * write began, this one need not even be watched.
 */
bool
pacer_can_sleep(Relation table)
{
	static int64		reads_seen;
	const WriteHistory *known = place_of(RelationGetRelid(table));
	int64				before = reads_seen;

	reads_seen = observed_reads();
	return reads_seen == before && known->patience == 0 &&
		   !prefetch_scan_force_lookahead;
}

static int64
rows_between_trials(const Pacer *pacer)
{
	return (int64) ROWS_BEFORE_TRIAL << pacer->history.idle_trials;
}

void
pacer_start(Pacer *pacer, Relation table, Counters *counters)
{
	Oid					oid = RelationGetRelid(table);
	const WriteHistory *known = place_of(oid);
	bool				may_have_keys = table->trigdesc != NULL ||
						 table->rd_rel->relhassubclass;

	*pacer = (Pacer){
		.history = known->table == oid ? *known : (WriteHistory){oid},
		.counters = counters,
		.reads_seen = observed_reads(),
	};
	pacer->rows_to_trial = may_have_keys ? rows_between_trials(pacer) :
										   PG_INT64_MAX;
	if (prefetch_scan_force_lookahead)
		pacer->history.patience = SAMPLE_SIZE;
}

/* Other statements use the policy too, so only what it saves from now on counts. */
static void
open_account(Pacer *pacer, const ReadPolicy *policy)
{
	pacer->history.payoff.saved_us = read_policy_saved_us(policy);
}

static void
note_misses(Pacer *pacer)
{
	int64		misses = observed_reads() - pacer->reads_seen;
	ReadPolicy *policy;

	if (misses == 0)
		return;
	pacer->reads_seen += misses;
	policy = current_policy();
	for (int i = 0; i < Min(misses, CHECK_INTERVAL); i++)
		read_policy_note_miss(policy);
	if (!read_policy_looks_ahead(policy))
		return;

	pacer->history.patience = SAMPLE_SIZE;
	pacer->history.idle_trials = 0;
	open_account(pacer, policy);
	payoff_add(&pacer->history.payoff, policy,
			   misses * read_policy_latency_us(policy) * NS_PER_US /
				   TIME_AT_RISK_DIVISOR);
}

/* Call after the AFTER triggers, whose waits count. */
void
pacer_finish(Pacer *pacer)
{
	note_misses(pacer);
	if (!prefetch_scan_force_lookahead)
		*place_of(pacer->history.table) = pacer->history;
}

/* Have the table's latest writes waited for the device? */
bool
pacer_expects_waits(const Pacer *pacer)
{
	return prefetch_scan_force_lookahead ||
		   (pacer->history.patience > 0 &&
			payoff_is_good(&pacer->history.payoff) &&
			read_policy_looks_ahead(current_policy()));
}

/* For pacer_rows_for_burst() alone. */
int
pacer_decide(Pacer *pacer)
{
	note_misses(pacer);
	if (read_depth(NULL) > 1 && pacer_expects_waits(pacer))
	{
		pacer->burst_rows = Max(pacer->burst_rows, read_depth(NULL));
		return pacer->burst_rows;
	}
	pacer->history.patience = 0;
	if (pacer->rows_to_trial > 0)
		return 0;
	if (rows_between_trials(pacer) < ROWS_BEFORE_TRIAL * ROWS_BEFORE_TRIAL)
		pacer->history.idle_trials++;
	pacer->rows_to_trial = rows_between_trials(pacer);
	return read_depth(NULL) > 1;
}

void
pacer_start_clock(Pacer *pacer)
{
	payoff_lap(&pacer->history.payoff);
}

void
pacer_stop_clock(Pacer *pacer)
{
	pacer->spent_ns += payoff_lap(&pacer->history.payoff);
}

static uint64
blocks_requested(const Pacer *pacer)
{
	return pacer->counters->index.requested + pacer->counters->heap.requested;
}

Burst *
pacer_begin_burst(Pacer *pacer, ParamListInfo parameters)
{
	pacer->spent_ns = 0;
	pacer->requested_before = blocks_requested(pacer);
	pacer->policy = current_policy();
	open_account(pacer, pacer->policy);
	pacer_start_clock(pacer);
	return burst_begin(pacer->policy, pacer->counters, parameters);
}

void
pacer_end_burst(Pacer *pacer, Burst *burst)
{
	burst_end(burst);
	pacer_stop_clock(pacer);
	payoff_add(&pacer->history.payoff, pacer->policy, -pacer->spent_ns);

	if (blocks_requested(pacer) > pacer->requested_before)
	{
		pacer->counters->scans = pacer->counters->lookahead_scans = 1;
		pacer->burst_rows = Min(2 * pacer->burst_rows, MAX_KEYS_AHEAD);
		pacer->history.patience = SAMPLE_SIZE;
		idle_bursts = 0;
		pacer->reads_seen = observed_reads();
	}
	else if (!prefetch_scan_force_lookahead)
	{
		idle_bursts++;
		pacer->burst_rows = 0;
		pacer->history.patience = Max(pacer->history.patience - 1, 0);
	}
}
