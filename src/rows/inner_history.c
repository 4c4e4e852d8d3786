/*
 * inner_history.c
 *	  How far the scans of an inner side have read for its last few rows.
 *
 * A plan's shape does not tell that.  "The latest event of each user" over a
 * hundred partitions may open one of them or all, and a LIMIT above a sorted
 * GROUP BY may need two of a key's entries or two thousand.
 *
 * Scans are known by the order in which they start for a row, since pruning
 * picks another partition each time.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "query/hints.h"
#include "query/intercept.h"
#include "rows/inner_history.h"
#include "tuning.h"

typedef enum RunEnd
{
	DID_NOT_RUN,
	WAS_STOPPED, /* its parent asked for no more */
	RAN_OUT,
} RunEnd;

typedef struct Run
{
	RunEnd end;
	int	   entries;
} Run;

typedef Run RecentRuns[SAMPLE_SIZE];

struct InnerHistory
{
	bool		is_memoized; /* so a row for which nothing runs says nothing */
	bool		is_recording;
	uint64		rows;
	int			started;   /* scans, for the latest row; -1 until it counts */
	int			positions; /* the most that have started for any row */
	int			scans;
	RecentRuns *runs;
	slist_head
		withdrawn; /* Observers, which cost nothing until it records again */
};

typedef struct Observer
{
	Interceptor	  base;
	InnerHistory *history;
	slist_node	  in_withdrawn;
	uint64		  row; /* for which the scan last started */
	Run			 *run; /* NULL once that is over */
	int			  rows_returned;
	uint64		  entries_before;
} Observer;

InnerHistory *
inner_history_create(bool is_memoized)
{
	InnerHistory *history = palloc0_object(InnerHistory);

	history->is_memoized = is_memoized;
	return history;
}

static void
count_row(InnerHistory *history)
{
	history->rows++;
	history->started = 0;
	for (int i = 0; i < history->positions; i++)
		history->runs[i][history->rows % SAMPLE_SIZE] = (Run){0};
}

/* Call between rows, once all scans are known. */
void
inner_history_next_row(InnerHistory *history, bool record)
{
	history->is_recording = record;
	history->started = -1;
	if (record && history->runs == NULL)
		history->runs =
			MemoryContextAllocZero(GetMemoryChunkContext(history),
								   sizeof(RecentRuns) * history->scans);
	while (record && !slist_is_empty(&history->withdrawn))
	{
		Observer *observer =
			slist_container(Observer, in_withdrawn,
							slist_pop_head_node(&history->withdrawn));

		intercept(observer->base.node, &observer->base);
	}
	if (record && !history->is_memoized)
		count_row(history);
}

/* Our own scans also count the entries that their filter rejects. */
static uint64
entries_consumed(PlanState *scan)
{
	uint64 entries = 0;

	for (NodeHints *hints = query_node_known(scan)->hints; hints;
		 hints = hints->next_on_node)
		entries += hints->counters.entries;
	return entries;
}

/* Only the first run for a row is recorded. */
static void
end_run(Interceptor *self)
{
	((Observer *) self)->run = NULL;
	self->rescan = NULL;
}

static void
begin_run(Observer *observer)
{
	InnerHistory *history = observer->history;

	Assert(history->started < history->scans);
	observer->row = history->rows;
	observer->run =
		&history->runs[history->started++][history->rows % SAMPLE_SIZE];
	observer->rows_returned = 0;
	observer->entries_before = entries_consumed(observer->base.node);
	observer->base.rescan = end_run;
	history->positions = Max(history->positions, history->started);
}

static TupleTableSlot *
observe_row(Interceptor *self)
{
	Observer	   *observer = (Observer *) self;
	InnerHistory   *history = observer->history;
	TupleTableSlot *row;
	uint64			entries;

	if (!history->is_recording)
	{
		if (intercept_withdraw(self))
			slist_push_head(&history->withdrawn, &observer->in_withdrawn);
		else
			self->next_row = observe_row;
		return interceptor_call_inner(self);
	}
	if (history->started < 0)
		count_row(history);
	if (observer->row != history->rows)
		begin_run(observer);

	row = interceptor_call_inner(self);
	if (observer->run == NULL)
		return row;
	if (!TupIsNull(row) && observer->rows_returned < MAX_KEYS_AHEAD)
		observer->rows_returned++;
	entries = entries_consumed(self->node) - observer->entries_before;
	*observer->run =
		(Run){TupIsNull(row) ? RAN_OUT : WAS_STOPPED,
			  Max((int) Min(entries, MAX_KEYS_AHEAD), observer->rows_returned)};
	return row;
}

void
inner_history_observe(InnerHistory *history, PlanState *scan)
{
	Observer *observer = palloc0_object(Observer);

	Assert(history->runs == NULL);
	observer->base = (Interceptor){LAYER_OBSERVE, observe_row};
	observer->history = history;
	history->scans++;
	intercept(scan, &observer->base);
}

bool
inner_history_is_full(const InnerHistory *history)
{
	return history->rows >= SAMPLE_SIZE;
}

static int
compare_counts(const void *a, const void *b)
{
	return *(const int *) a - *(const int *) b;
}

/*
 * At least half of the recent runs would have used all that this asks for, so
 * hints are wasted no more often than they are used.
 */
ScanForecast
inner_history_forecast(const InnerHistory *history, int position)
{
	int known = (int) Min(history->rows, SAMPLE_SIZE);
	int stops[SAMPLE_SIZE];
	int stop_count = 0;
	int run_count = 0;
	int most = 0;

	if (position >= history->positions)
		return (ScanForecast){false, 0, -1};
	for (int i = 0; i < SAMPLE_SIZE; i++)
	{
		const Run *run = &history->runs[position][i];

		run_count += run->end != DID_NOT_RUN;
		most = Max(most, run->entries);
		if (run->end == WAS_STOPPED)
			stops[stop_count++] = run->entries;
	}

	/* A scan that has always run out might still be stopped at the next entry. */
	if (stop_count == 0)
		return (ScanForecast){2 * run_count >= known, 2 * most + 1, most};
	qsort(stops, stop_count, sizeof(int), compare_counts);
	return (ScanForecast){2 * run_count >= known, stops[(stop_count - 1) / 2],
						  stops[(stop_count - 1) / 2]};
}
