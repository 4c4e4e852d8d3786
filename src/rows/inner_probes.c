/*
 * inner_probes.c
 *	  Begins the probes for one run of an inner side.
 *
 * A scan is probed as far as it is certain to read, or further if its recent
 * runs did.
 */
#include "postgres.h"

#include "compat.h"
#include "rows/inner_probes.h"
#include "toast/lookup_values.h"
#include "tuning.h"

static bool
is_ready(const InnerRun *run, const EarlyExpressions *expressions,
		 bool are_certain)
{
	return early_expressions_are_ready(expressions, run->side->root->state,
									   run->may_fail && run->is_certain &&
										   are_certain);
}

static void
limit_rows(InnerRun *run, int rows)
{
	if (run->max_rows == 0 || rows < run->max_rows)
		run->max_rows = rows;
}

/* Returns false if later scans are not likely to run either. */
static bool
probe_scan(InnerRun *run, InnerStep *step)
{
	ScanForecast forecast = inner_history_forecast(run->side->history,
												   run->position++);
	bool		 is_certain = run->is_certain && step->is_certain;
	int64		 affordable = run->row->max_pages - run->pages - 1;
	int			 matches = forecast.max_matches;
	List		*searches;

	/* After pruning, the first partition that is left is as good as certain. */
	if (!is_certain && !forecast.will_run &&
		!(run->is_certain && run->position == 1 && forecast.matches < 0))
	{
		if (run->position == 1 && !inner_history_is_full(run->side->history))
			limit_rows(run, 1);
		return false;
	}
	if (affordable < 0)
		return false;

	/* An index scan that the planner left stock has one match at most. */
	if (forecast.matches < 0 && step->certain_matches < MAX_KEYS_AHEAD &&
		!IsA(step->scan, IndexScanState) &&
		!IsA(step->scan, IndexOnlyScanState))
		limit_rows(run, FREE_BLOCKS);
	matches = (int) Min(Max(matches, step->certain_matches), affordable);

	/* Of an intersection of bitmaps, only the index pages can be foreseen. */
	if (step->certain_matches < 0)
		matches = 0;

	searches = inner_step_searches(run->side, step);
	foreach_ptr(EarlySearch, search, searches)
	{
		ProbeTarget **target =
			&run->targets[step->first_target + foreach_current_index(search)];

		if (search == NULL ||
			!is_ready(run, &search->arguments,
					  step->is_certain || (step->keys_are_certain &&
										   !search->comparisons_may_fail)))
			continue;
		early_search_evaluate(search, run->row->context);
		if (*target == NULL)
		{
			search->shape.certain_matches = step->certain_matches;
			*target = probe_target_create(run->row->probes, &search->shape);
			if (!search->shape.index_only)
				lookup_values_follow(*target, step->scan, run->row->probes,
									 run->target_memory);
		}
		run->pages += early_search_begin(search, *target, run->row->group,
										 matches);
		run->pages += (forecast.matches < 0 ? matches :
											  Min(matches, forecast.matches));
	}

	/* The pages of the rows that are held must stay cached until their turn. */
	if (forecast.matches > 0 && run->pages > 0)
		limit_rows(run, (int) Max(MAX_PENDING_BLOCKS / run->pages, 2));
	return true;
}

static bool
probe_step(InnerRun *run, InnerStep *step)
{
	if (step == NULL)
		return true;
	if (step->exclusion &&
		chunk_is_excluded(step->exclusion, run->row->context,
						  run->may_fail && run->is_certain &&
							  (step->is_certain || step->keys_are_certain)))
		return true;
	if (step->scan)
		return probe_scan(run, step);

	if (step->pruning)
	{
		Bitmapset *survivors;

		if (!is_ready(run, &step->pruning_keys, step->is_certain))
			return false;
		survivors = find_matching_subplans(step->pruning);
		for (int i = -1; (i = bms_next_member(survivors, i)) >= 0;)
		{
			if (!probe_step(run, list_nth(step->children, i)))
				return false;
		}
		return true;
	}

	foreach_ptr(InnerStep, child, step->children)
	{
		if (!probe_step(run, child))
			return false;
	}
	return true;
}

void
inner_run_probe(InnerRun *run)
{
	run->position = 0;
	probe_step(run, run->side->step);
}
