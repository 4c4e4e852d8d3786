/*
 * pacer.h
 *	  Decides when the writes to a table get a burst, and for how many rows.
 */
#ifndef PREFETCH_SCAN_PACER_H
#define PREFETCH_SCAN_PACER_H

#include "executor/instrument.h"

#include "reader/observe.h"
#include "rows/payoff.h"
#include "writes/burst.h"

/* What a backend carries from one write to a table to the next. */
typedef struct WriteHistory
{
	Oid	   table;
	int	   patience;	/* bursts that may still find everything cached */
	int	   idle_trials; /* since the last wait */
	Payoff payoff;
} WriteHistory;

/* One statement's.  Only pacer.c and the inline function look inside. */
typedef struct Pacer
{
	WriteHistory history;
	Counters	*counters;
	int64		 reads_seen;
	int64		 rows_to_trial;
	int			 burst_rows;

	/* Of the burst that is under way. */
	ReadPolicy *policy;
	int64		spent_ns;
	uint64		requested_before;
} Pacer;

extern bool pacer_can_sleep(Relation table);
extern void pacer_start(Pacer *pacer, Relation table, Counters *counters);
extern void pacer_finish(Pacer *pacer);
extern int	pacer_decide(Pacer *pacer);
extern bool pacer_expects_waits(const Pacer *pacer);

/* Call for each row that no burst has covered.  0 means no burst. */
static inline int
pacer_rows_for_burst(Pacer *pacer)
{
	if (likely(--pacer->rows_to_trial > 0 && pacer->history.patience == 0 &&
			   pacer->reads_seen == observed_reads()))
		return 0;
	return pacer_decide(pacer);
}

extern Burst *pacer_begin_burst(Pacer *pacer, ParamListInfo parameters);
extern void	  pacer_end_burst(Pacer *pacer, Burst *burst);

/* Around work in a burst that stock would do as well. */
extern void pacer_stop_clock(Pacer *pacer);
extern void pacer_start_clock(Pacer *pacer);

#endif
