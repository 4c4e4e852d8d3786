/*
 * history.h
 *	  What a backend remembers of its latest writes to each table.
 */
#ifndef PREFETCH_SCAN_HISTORY_H
#define PREFETCH_SCAN_HISTORY_H

#include "keys/forecast.h"

typedef struct WriteHistory
{
	Oid	  table;
	int	  expected_waits; /* statements that may yet find everything cached */
	int	  idle_trials;	  /* since the last wait */
	int64 pages;		  /* that the latest statement needed from the device */
} WriteHistory;

/* One statement's. */
typedef struct WriteWatch
{
	WriteHistory history;
	int64		 rows_to_trial;
	bool		 has_assumed_misses;
} WriteWatch;

extern bool write_can_go_unwatched(Relation table);
extern void write_watch_start(WriteWatch *watch, Relation table);
extern void write_watch_try(WriteWatch *watch, Forecaster *forecaster);
extern void write_watch_end(WriteWatch *watch, const Forecaster *forecaster);

/* Call for each row.  Should its keys be probed, although nothing has missed? */
static inline bool
write_watch_is_due(WriteWatch *watch)
{
	return unlikely(--watch->rows_to_trial <= 0);
}

#endif
