/*
 * pulled_reports.c
 *	  What an index scan reported with each entry that was pulled early.
 *
 * Besides a TID, index_getnext_tid() leaves recheck flags, distances and an
 * index tuple in the scan descriptor, and the next call overwrites them.  A
 * "report" is a deep copy of the descriptor, which the consumer reads in place
 * of the scan.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "lib/ilist.h"

#include "scan/pulled_reports.h"

typedef struct Report
{
	dlist_node		  link;
	IndexScanDescData scan;
	Datum			  distances[FLEXIBLE_ARRAY_MEMBER]; /* then their nulls */
} Report;

struct PulledReports
{
	IndexScanDesc scan;
	MemoryContext memory;
	int			  distance_count;
	dlist_head	  waiting;
	Size		  bytes;	/* of those */
	Report		 *consumed; /* the current row may point into it */
};

PulledReports *
pulled_reports_create(IndexScanDesc scan, const IndexAm *am)
{
	PulledReports *reports = palloc0_object(PulledReports);

	reports->scan = scan;
	reports->memory = CurrentMemoryContext;
	reports->distance_count = am->reports_distances ? scan->numberOfOrderBys :
													  0;
	dlist_init(&reports->waiting);
	return reports;
}

static Size
size_of(const Report *report)
{
	return sizeof(Report) + (report->scan.xs_hitup ?
								 HEAPTUPLESIZE + report->scan.xs_hitup->t_len :
								 0);
}

Size
pulled_reports_bytes(const PulledReports *reports)
{
	return reports->bytes;
}

/* Saves what the scan has just reported. */
void
pulled_reports_push(PulledReports *reports)
{
	IndexScanDesc scan = reports->scan;
	int			  count = reports->distance_count;
	MemoryContext caller = MemoryContextSwitchTo(reports->memory);
	Report		 *report = palloc(offsetof(Report, distances) +
								  count * (sizeof(Datum) + sizeof(bool)));
	IndexScanDesc copy = &report->scan;

	*copy = *scan;
	copy->xs_orderbyvals = report->distances;
	copy->xs_orderbynulls = (bool *) (report->distances + count);
	for (int i = 0; i < count; i++)
	{
		copy->xs_orderbyvals[i] = scan->xs_orderbyvals[i];
		copy->xs_orderbynulls[i] = scan->xs_orderbynulls[i];
	}
	copy->xs_hitup = scan->xs_want_itup ? heap_copytuple(scan->xs_hitup) : NULL;
	reports->bytes += size_of(report);
	dlist_push_tail(&reports->waiting, &report->link);
	MemoryContextSwitchTo(caller);
}

static Report *
remove_oldest(PulledReports *reports)
{
	Report *report = dlist_container(Report, link,
									 dlist_pop_head_node(&reports->waiting));

	reports->bytes -= size_of(report);
	return report;
}

static void
free_report(Report *report)
{
	if (report->scan.xs_hitup)
		heap_freetuple(report->scan.xs_hitup);
	pfree(report);
}

/* Returns the oldest report, which lasts until the next call. */
IndexScanDesc
pulled_reports_pop(PulledReports *reports)
{
	if (reports->consumed)
		free_report(reports->consumed);
	reports->consumed = remove_oldest(reports);
	return &reports->consumed->scan;
}

void
pulled_reports_clear(PulledReports *reports)
{
	while (!dlist_is_empty(&reports->waiting))
		free_report(remove_oldest(reports));
}
