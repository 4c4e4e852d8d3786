/*
 * pulled_reports.h
 *	  What an index scan reported with each entry that was pulled early.
 */
#ifndef PREFETCH_SCAN_PULLED_REPORTS_H
#define PREFETCH_SCAN_PULLED_REPORTS_H

#include "am/index_am.h"

/* First in, first out. */
typedef struct PulledReports PulledReports;

extern PulledReports *pulled_reports_create(IndexScanDesc  scan,
											const IndexAm *am);
extern void			  pulled_reports_push(PulledReports *reports);
extern IndexScanDesc  pulled_reports_pop(PulledReports *reports);
extern void			  pulled_reports_clear(PulledReports *reports);
extern Size			  pulled_reports_bytes(const PulledReports *reports);

#endif
