/*
 * toast_usage.c
 *	  Whether the out-of-line values of recent rows were opened, and how far.
 *
 * A function may want only a slice of its argument, or none of it, and PL/pgSQL
 * opens what it likes of the rows that it has fetched.  The statistics of the
 * TOAST index tell: each value that is opened is one scan of it.
 */
#include "postgres.h"

#include <math.h>

#include "access/heaptoast.h"

#include "toast/toast_usage.h"
#include "tuning.h"

static void
blend(double *sum, int64 latest)
{
	*sum += (double) latest - *sum / SAMPLE_SIZE;
}

/* A caller that fetches rows in batches opens them all after the last. */
void
toast_usage_end_row(ToastUsage *usage)
{
	ToastReads now;

	if (usage->table && toast_table_reads(usage->table, &now) &&
		now.values > usage->before.values)
	{
		blend(&usage->values_passed, usage->unanswered.values);
		blend(&usage->chunks_passed, usage->unanswered.chunks);
		blend(&usage->values_opened, now.values - usage->before.values);
		blend(&usage->chunks_opened, now.chunks - usage->before.chunks);
		usage->total_opened += now.values - usage->before.values;
		usage->unanswered = (ToastReads){0};
		usage->before = now;
	}
}

/* For each value of a row that is about to be passed on. */
void
toast_usage_note_value(ToastUsage *usage, PlanState *node,
					   const OutOfLineValue *value)
{
	usage->table = toast_table_find(node, value->table);
	if (usage->table == NULL ||
		!toast_table_reads(usage->table, &usage->before))
		return;
	usage->unanswered.values++;
	usage->unanswered.chunks += value->chunks;
}

/*
 * How many of a value's chunks should be read ahead?  is_expected says that the
 * plan suggests opening it, which is believed until rows have shown otherwise.
 */
int
toast_usage_max_chunks(const ToastUsage *usage, bool is_expected)
{
	double chunks_each;

	if (usage->unanswered.values > 2 * usage->total_opened + is_expected)
		return 0;
	if (usage->total_opened == 0)
		return is_expected ? EXTERN_TUPLES_PER_PAGE : 0;
	if (2 * usage->values_opened <= usage->values_passed)
		return 0;

	chunks_each = usage->chunks_opened / usage->values_opened;
	if (2 * chunks_each < usage->chunks_passed / usage->values_passed)
		return (int) ceil(chunks_each);
	return MAX_KEYS_AHEAD;
}
