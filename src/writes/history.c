/*
 * history.c
 *	  What a backend remembers of its latest writes to each table.
 *
 * Two kinds of wait give no warning.  A statement that writes one row is over by
 * its first miss, so the first row is probed if the table's last writes have waited.
 * And foreign keys are checked when the statement ends, so a long one has a row
 * probed now and then.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "common/hashfn.h"
#include "utils/rel.h"

#include "reader/observe.h"
#include "settings.h"
#include "tuning.h"
#include "writes/history.h"

/* A table that loses its place to another is merely taken for a cached one. */
#define REMEMBERED_TABLES 256

static WriteHistory *
place_of(Oid table)
{
	static WriteHistory histories[REMEMBERED_TABLES];
	static uint64		era;

	if (observations_start_anew(&era))
		memset(histories, 0, sizeof(histories));
	return &histories[murmurhash32(table) % REMEMBERED_TABLES];
}

/* For a write of one row: has nothing at all been read since the last such write? */
bool
write_can_go_unwatched(Relation table)
{
	static int64 reads_seen;
	int64		 before = reads_seen;

	reads_seen = observed_reads();
	return reads_seen == before &&
		   place_of(RelationGetRelid(table))->expected_waits == 0 &&
		   !prefetch_scan_force_lookahead;
}

static int64
rows_between_trials(const WriteHistory *history)
{
	return (int64) ROWS_BEFORE_TRIAL << history->idle_trials;
}

/* At either end. */
static bool
has_foreign_keys(Relation table)
{
	for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++)
	{
		if (RI_FKey_trigger_type(table->trigdesc->triggers[i].tgfoid) !=
			RI_TRIGGER_NONE)
			return true;
	}
	return false;
}

void
write_watch_start(WriteWatch *watch, Relation table)
{
	Oid					oid = RelationGetRelid(table);
	const WriteHistory *known = place_of(oid);

	*watch = (WriteWatch){known->table == oid ? *known : (WriteHistory){oid}};
	if (watch->history.expected_waits == 0)
		watch->rows_to_trial = has_foreign_keys(table) ?
								   rows_between_trials(&watch->history) :
								   PG_INT64_MAX;
}

/* The caller then wakes its forecast. */
void
write_watch_try(WriteWatch *watch, Forecaster *forecaster)
{
	WriteHistory *history = &watch->history;

	if (history->expected_waits == 0 &&
		rows_between_trials(history) < ROWS_BEFORE_TRIAL * ROWS_BEFORE_TRIAL)
		history->idle_trials++;
	watch->rows_to_trial = rows_between_trials(history);
	watch->has_assumed_misses = true;
	account_expect_misses(&forecaster->account);
}

/* Call once the AFTER triggers' misses have been noted.  The forecaster may be NULL. */
void
write_watch_end(WriteWatch *watch, const Forecaster *forecaster)
{
	WriteHistory	 *history = &watch->history;
	const ReadPolicy *policy = forecaster ? forecaster->account.policy : NULL;

	if (policy &&
		(watch->has_assumed_misses ? read_policy_saved_us(policy) > 0 :
									 read_policy_looks_ahead(policy)))
		*history = (WriteHistory){history->table, SAMPLE_SIZE, 0,
								  forecaster->account.needed};
	else
		history->expected_waits = Max(history->expected_waits - 1, 0);

	if (!prefetch_scan_force_lookahead)
		*place_of(history->table) = *history;
}
