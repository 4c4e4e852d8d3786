/*
 * inner_history.h
 *	  How far the scans of an inner side have read for its last few rows.
 */
#ifndef PREFETCH_SCAN_INNER_HISTORY_H
#define PREFETCH_SCAN_INNER_HISTORY_H

#include "nodes/execnodes.h"

typedef struct InnerHistory InnerHistory;

/* What to expect of the scan that starts first for a row, second, and so on. */
typedef struct ScanForecast
{
	bool will_run;
	int	 max_matches; /* that it is likely to read, if there are that many */
	int	 matches;	  /* that it is likely to find; -1 if unknown */
} ScanForecast;

extern InnerHistory *inner_history_create(bool is_memoized);
extern void inner_history_observe(InnerHistory *history, PlanState *scan);
extern void inner_history_next_row(InnerHistory *history, bool record);
extern bool inner_history_is_full(const InnerHistory *history);
extern ScanForecast inner_history_forecast(const InnerHistory *history,
										   int				   position);

#endif
