/*
 * stats.c
 *	  The cumulative counters behind the view prefetch_scan_stats.
 *
 * They live in named dynamic shared memory, which needs no preloading.  Each
 * database has several copies of them, a cache line apart; a process adds to
 * one copy and the view sums them all.  A short scan thus costs one atomic
 * addition that is seldom contended, and nothing is ever waiting to be flushed
 * by a connection that has gone idle.
 *
 * Old and new builds of the library share the segments during an upgrade, so a
 * change to their layout needs a new name for them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "port/pg_bitutils.h"
#include "storage/dsm_registry.h"
#include "storage/lwlock.h"
#include "storage/procnumber.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "stats/stats.h"

#define STRIPES 16
#define FIRST_SEGMENT_DATABASES 16

typedef enum Statistic
{
	STAT_SCANS,
	STAT_LOOKAHEAD_SCANS,
	STAT_BLOCKS_REQUESTED,
	STAT_BLOCKS_USED,
	STAT_BLOCKS_WASTED,
	STAT_WAITS,
} Statistic;

/* The view has these columns, in this order, and then stats_reset. */
#define STATISTICS (STAT_WAITS + 1)

typedef union Stripe
{
	pg_atomic_uint64 values[STATISTICS];
	char			 padding[PG_CACHE_LINE_SIZE];
} Stripe;

/* The padding keeps the next entry's stripes on cache lines of their own. */
typedef struct DatabaseStats
{
	Stripe			 stripes[STRIPES];
	pg_atomic_uint32 database;
	pg_atomic_uint64 reset_time;
	char			 padding[PG_CACHE_LINE_SIZE - 2 * sizeof(uint64)];
} DatabaseStats;

PG_FUNCTION_INFO_V1(prefetch_scan_stats);
PG_FUNCTION_INFO_V1(prefetch_scan_stats_reset);

static DatabaseStats *own_entry;

/* GetNamedDSMSegment passes nothing but the address to its callback. */
static int segment_databases;

static void
initialize_segment(SEGMENT_INITIALIZER_PARAMETERS)
{
	DatabaseStats *entries = address;
	TimestampTz	   now = GetCurrentTimestamp();

	for (int i = 0; i < segment_databases; i++)
	{
		pg_atomic_init_u32(&entries[i].database, InvalidOid);
		pg_atomic_init_u64(&entries[i].reset_time, now);
		for (int stripe = 0; stripe < STRIPES; stripe++)
			for (int stat = 0; stat < STATISTICS; stat++)
				pg_atomic_init_u64(&entries[i].stripes[stripe].values[stat], 0);
	}
}

/*
 * Find this database's entry, or claim the first free one.  Entries are never
 * given back, so all processes arrive at the same one without a lock.  Each
 * segment is twice the size of the last, because a server can have only a few
 * hundred of them.
 */
static DatabaseStats *
find_entry(void)
{
	for (segment_databases = FIRST_SEGMENT_DATABASES;; segment_databases *= 2)
	{
		char		   name[NAMEDATALEN];
		bool		   found;
		DatabaseStats *entries;

		snprintf(name, sizeof(name), "prefetch_scan stats %d",
				 segment_databases);
		entries = get_named_segment(name,
									segment_databases * sizeof(DatabaseStats),
									initialize_segment, &found);
		for (int i = 0; i < segment_databases; i++)
		{
			uint32 owner = pg_atomic_read_u32(&entries[i].database);

			if (owner == InvalidOid &&
				pg_atomic_compare_exchange_u32(&entries[i].database, &owner,
											   MyDatabaseId))
				owner = MyDatabaseId;
			if (owner == MyDatabaseId)
				return &entries[i];
		}
	}
}

static DatabaseStats *
database_stats(void)
{
	if (own_entry == NULL)
		own_entry = find_entry();
	return own_entry;
}

/*
 * Attaching can fail, say on a full /dev/shm, and must not take the statement
 * with it.  A subtransaction cannot begin everywhere that a plan can end.  The
 * attempt holds only lightweight locks, of which our callers have none, and
 * mappings, which go with a resource owner; so we undo it ourselves.  With
 * interrupts held, the error cannot be a request to cancel.
 */
static void
try_to_attach(void)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner callers_owner = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(NULL, "prefetch_scan stats");
	uint32		  holdoff = InterruptHoldoffCount;

	HOLD_INTERRUPTS();
	CurrentResourceOwner = owner;
	PG_TRY();
	{
		database_stats();
	}
	PG_CATCH();
	{
		ErrorData *error;

		InterruptHoldoffCount = holdoff + 1;
		LWLockReleaseAll();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false,
							 false);
		ereport(
			LOG_SERVER_ONLY, errcode(error->sqlerrcode),
			errmsg("prefetch_scan_stats is missing scans of this process: %s",
				   error->message));
		FreeErrorData(error);
	}
	PG_END_TRY();
	CurrentResourceOwner = callers_owner;
	ResourceOwnerDelete(owner);
	RESUME_INTERRUPTS();
}

/* Tries on the 1st, 2nd, 4th, 8th ... call, so that a lasting failure is cheap. */
static bool
can_count(void)
{
	static uint64 calls;

	if (unlikely(own_entry == NULL) && pg_popcount64(++calls) == 1)
		try_to_attach();
	return own_entry != NULL;
}

static inline void
count(Statistic stat, uint64 amount)
{
	if (amount > 0)
	{
		Stripe *stripe = &own_entry->stripes[MyProcNumber % STRIPES];

		pg_atomic_fetch_add_u64(&stripe->values[stat], amount);
	}
}

void
stats_report(const Counters *counters)
{
	uint64 requested = counters->heap.requested + counters->index.requested;
	uint64 used = counters->heap.used + counters->index.used;

	Assert(used <= requested);
	if (!can_count())
		return;
	count(STAT_SCANS, counters->scans);
	count(STAT_LOOKAHEAD_SCANS, counters->lookahead_scans);
	count(STAT_BLOCKS_REQUESTED, requested);
	count(STAT_BLOCKS_USED, used);
	count(STAT_BLOCKS_WASTED, requested - used);
	count(STAT_WAITS, counters->heap.waits + counters->index.waits);
}

Datum
prefetch_scan_stats(PG_FUNCTION_ARGS)
{
	DatabaseStats *entry = database_stats();
	Datum		   values[STATISTICS + 1];
	bool		   nulls[STATISTICS + 1] = {0};
	TupleDesc	   row_type;

	if (get_call_result_type(fcinfo, NULL, &row_type) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "prefetch_scan_stats() must be declared to return a row");

	for (int stat = 0; stat < STATISTICS; stat++)
	{
		uint64 sum = 0;

		for (int stripe = 0; stripe < STRIPES; stripe++)
			sum += pg_atomic_read_u64(&entry->stripes[stripe].values[stat]);
		values[stat] = Int64GetDatum(sum);
	}
	values[STATISTICS] =
		TimestampTzGetDatum(pg_atomic_read_u64(&entry->reset_time));

	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(row_type, values, nulls)));
}

Datum
prefetch_scan_stats_reset(PG_FUNCTION_ARGS)
{
	DatabaseStats *entry = database_stats();
	TimestampTz	   now = GetCurrentTimestamp();

	for (int stripe = 0; stripe < STRIPES; stripe++)
		for (int stat = 0; stat < STATISTICS; stat++)
			pg_atomic_write_u64(&entry->stripes[stripe].values[stat], 0);
	pg_atomic_write_u64(&entry->reset_time, now);

	PG_RETURN_TIMESTAMPTZ(now);
}
