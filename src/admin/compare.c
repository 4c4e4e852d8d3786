/*
 * compare.c
 *	  prefetch_scan_compare(): time a query with the extension off and on.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "admin/evict.h"
#include "admin/trial.h"

#define MAX_ROUNDS 1000

/* The timed runs under one value of prefetch_scan.enabled. */
typedef struct Series
{
	bool	enabled;
	int		runs;
	double *milliseconds;
	int64	blocks_read; /* summed over the runs */
	uint64	rows;
	int		prefetch_nodes;
	bool	all_as_reference;
} Series;

/* The columns of the result. */
enum
{
	COLUMN_PREFETCH,
	COLUMN_MEDIAN_MS,
	COLUMN_MIN_MS,
	COLUMN_MAX_MS,
	COLUMN_SPEEDUP,
	COLUMN_ROWS,
	COLUMN_BLOCKS_READ,
	COLUMN_PREFETCH_NODES,
	COLUMN_RESULTS_EQUAL,
	COLUMNS
};

PG_FUNCTION_INFO_V1(prefetch_scan_compare);

static int
rounds_from_call(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(2))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("rounds must not be null"));
	if (PG_GETARG_INT32(2) < 1 || PG_GETARG_INT32(2) > MAX_ROUNDS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("rounds must be between 1 and %d", MAX_ROUNDS));
	return PG_GETARG_INT32(2);
}

static Series
empty_series(bool enabled, int rounds)
{
	return (Series){
		.enabled = enabled,
		.milliseconds = palloc_array(double, rounds),
		.all_as_reference = true,
	};
}

static void
add_run(Series *series, const TrialQuery *query, const Trial *reference)
{
	MemoryContext run_memory = AllocSetContextCreate(CurrentMemoryContext,
													 "prefetch_scan run",
													 ALLOCSET_SMALL_SIZES);
	MemoryContext caller_memory = MemoryContextSwitchTo(run_memory);
	Trial		  trial;

	if (query->cold)
		evict_relations(reference->survey.relations);
	trial = trial_run(query, series->enabled);
	MemoryContextSwitchTo(caller_memory);
	MemoryContextDelete(run_memory);

	series->milliseconds[series->runs++] = trial.milliseconds;
	series->blocks_read += trial.blocks_read;
	series->rows = trial.result.rows;
	series->prefetch_nodes = trial.survey.prefetch_nodes;
	series->all_as_reference &= digests_equal(&trial.result,
											  &reference->result);
}

static int
compare_times(const void *a, const void *b)
{
	double left = *(const double *) a;
	double right = *(const double *) b;

	return (left > right) - (left < right);
}

/* The times must have been sorted. */
static double
median(const Series *series)
{
	return (series->milliseconds[(series->runs - 1) / 2] +
			series->milliseconds[series->runs / 2]) /
		   2;
}

static Datum
rounded(double value, int decimals)
{
	return DirectFunctionCall2(numeric_round,
							   DirectFunctionCall1(float8_numeric,
												   Float8GetDatum(value)),
							   Int32GetDatum(decimals));
}

static void
return_series(ReturnSetInfo *result, const Series *series, const Series *off,
			  const Series *on)
{
	Datum values[COLUMNS] = {
		[COLUMN_PREFETCH] = CStringGetTextDatum(series->enabled ? "on" : "off"),
		[COLUMN_MEDIAN_MS] = rounded(median(series), 3),
		[COLUMN_MIN_MS] = rounded(series->milliseconds[0], 3),
		[COLUMN_MAX_MS] = rounded(series->milliseconds[series->runs - 1], 3),
		[COLUMN_SPEEDUP] = rounded(median(off) / median(series), 2),
		[COLUMN_ROWS] = Int64GetDatum(series->rows),
		[COLUMN_BLOCKS_READ] =
			Int64GetDatum(series->blocks_read / series->runs),
		[COLUMN_PREFETCH_NODES] = Int32GetDatum(series->prefetch_nodes),
		[COLUMN_RESULTS_EQUAL] = BoolGetDatum(on->all_as_reference),
	};
	bool nulls[COLUMNS] = {[COLUMN_RESULTS_EQUAL] = !off->all_as_reference};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
prefetch_scan_compare(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	int			   rounds = rounds_from_call(fcinfo);
	TrialQuery	   query = trial_query_from_call(fcinfo);
	Trial		   reference;
	Series		   off;
	Series		   on;

	InitMaterializedSRF(fcinfo, 0);

	/* Untimed: the first run fills caches and sets hint bits for all others. */
	reference = query.cold ? trial_run_tallied(&query, false) :
							 trial_run(&query, false);

	off = empty_series(false, rounds);
	on = empty_series(true, rounds);
	for (int round = 0; round < rounds; round++)
	{
		/* Take turns to go first, so that a drift favours neither. */
		add_run(round % 2 ? &on : &off, &query, &reference);
		add_run(round % 2 ? &off : &on, &query, &reference);
	}

	if (!off.all_as_reference)
		ereport(
			NOTICE,
			errmsg(
				"the query's result varies even with prefetch_scan off, so results_equal is null"),
			errhint(
				"Look for volatile functions, a LIMIT without a unique order, or floating-point sums in a parallel plan."));

	qsort(off.milliseconds, rounds, sizeof(double), compare_times);
	qsort(on.milliseconds, rounds, sizeof(double), compare_times);
	return_series(result, &off, &off, &on);
	return_series(result, &on, &off, &on);
	return (Datum) 0;
}
