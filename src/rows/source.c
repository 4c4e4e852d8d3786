/*
 * source.c
 *	  A plan node whose coming rows can be seen.
 *
 * What the kinds of source have in common: how far it is worth looking, and how a
 * row that has been seen sets out on its way up the plan.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "keys/searches.h"
#include "query/demand.h"
#include "query/query_state.h"
#include "reader/distance.h"
#include "reader/observe.h"
#include "rows/source.h"

static Relation
deepest_table(const EState *estate)
{
	Relation deepest = NULL;
	int		 depth = -1;

	for (Index i = 0; i < estate->es_range_table_size; i++)
	{
		Relation table = estate->es_relations[i];

		if (table && read_depth(table) > depth)
			depth = read_depth(deepest = table);
	}
	return deepest;
}

/* The reads since reads_before count as the statement's first misses. */
Forecaster *
forecaster_of(EState *estate, int64 reads_before)
{
	QueryState *query = query_state_of(estate);

	if (query->forecaster == NULL)
	{
		query->forecaster = MemoryContextAlloc(estate->es_query_cxt,
											   sizeof(Forecaster));
		forecaster_init(query->forecaster, estate->es_query_cxt,
						deepest_table(estate), reads_before);
	}
	return query->forecaster;
}

static void
notice_rescan(RescanListener *listener)
{
	Source *source =
		(Source *) ((char *) listener - offsetof(Source, listener));

	forecast_stop(&source->forecast);
	if (source->on_rescan)
		source->on_rescan(source);
}

Source *
source_create(Size size, PlanState *node, const ForecastOps *ops)
{
	Source *source = MemoryContextAllocZero(node->state->es_query_cxt, size);

	source->forecast.ops = ops;
	source->node = node;
	source->listener.on_rescan = notice_rescan;
	return source;
}

/* What its rows lead to is counted there, unless a node has counters of its own. */
void
source_wake(Source *source, Counters *counters, bool is_trial)
{
	PlanState		 *node = source->node;
	const LimitState *limit;

	if (source->stage == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);

		source->forecast.forecaster = forecaster_of(node->state,
													observed_reads());
		source->stage = stage_of(node);
		origin_init(&source->origin, node, source->forecast.forecaster,
					counters);
		source->origin.runs_once = source->forecast.burst_interval > 1;
		MemoryContextSwitchTo(caller);
	}

	if (!source->forecast.is_awake)
	{
		limit = demand_on_node(node).limit;
		source->results_before = limit ? limit->position : 0;

		/* A write's input is not rescanned, and may be a node that cannot tell. */
		if (!IsA(node, AggState) ||
			((Agg *) node->plan)->aggstrategy == AGG_HASHED)
			listen_for_rescan(&source->listener, node);
	}
	forecast_wake(&source->forecast, is_trial);
}

/*
 * Under a LIMIT, the rows so far tell how many more it is likely to take.  Anything
 * else that may stop early is followed no further than it has come.
 */
Reach
source_reach(Forecast *forecast, int64 passed)
{
	const Source	 *source = (Source *) forecast;
	Demand			  demand = demand_on_node(source->node);
	const Forecaster *forecaster = forecaster_of(source->node->state,
												 observed_reads());
	double			  likely = (double) distance_earned(
				   passed + read_depth(forecaster->account.deepest));

	if (demand.limit)
		likely =
			(double) limit_rows_left(demand.limit) * (double) (passed + 1) /
			(double) (Max(demand.limit->position - source->results_before, 0) +
					  1);
	return (Reach){demand.rows,
				   Max(demand.rows, (int64) Min(likely + 1, PG_INT32_MAX))};
}

/* Give the row what is known of it, and then pass it. */
PeekedRow *
source_begin_row(Source *source, Peek *peek, int64 position)
{
	peek->position = position;
	return peeked_row_create(source->stage,
							 dry_run_for_peek(peek, &source->origin));
}

void
source_pass_row(PeekedRow *row)
{
	if (row->output)
		flow_from_node(row);
	else
		flow_through_node(row);
	probe_group_release(&row->run->group);
}

/*
 * For rows that are on a table page, which may have yet to arrive.  If the scan
 * has requested that page, the scan answers for it.
 */
void
source_fetch_rows(Source *source, Peek *peek, int64 position,
				  const PageRows *rows, bool is_requested)
{
	DryRun *run = dry_run_for_peek(peek, &source->origin);

	peek->position = position;
	searches_fetch(run, source->stage, rows,
				   is_requested ? NULL : &source->record, &source->own_pages);
	probe_group_release(&run->group);
}

/* Is the scan on a row? */
bool
source_has_row(const Source *source)
{
	return !TupIsNull(((ScanState *) source->node)->ss_ScanTupleSlot);
}

void
source_pass_current_row(Source *source, Peek *peek, int64 position)
{
	PeekedRow *row = source_begin_row(source, peek, position);

	row->stored = row_from_slot(((ScanState *) source->node)->ss_ScanTupleSlot);
	source_pass_row(row);
}
