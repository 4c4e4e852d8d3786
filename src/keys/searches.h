/*
 * searches.h
 *	  Turns a scan's index conditions into probes, for one dry run.
 */
#ifndef PREFETCH_SCAN_SEARCHES_H
#define PREFETCH_SCAN_SEARCHES_H

#include "keys/peeked_row.h"

/* For any kind of index scan, a Bitmap Heap Scan or a Tid Scan. */
extern void searches_start(DryRun *run, Stage *stage, int rows);

/* Loads a page of a scan's table, and lets the rows flow. */
extern void searches_fetch(DryRun *run, Stage *stage, const PageRows *rows,
						   UseRecord *record, Counters *counters);

#endif
