/*
 * forecast.h
 *	  Keeps the probes for a source's coming rows ahead of the statement.
 */
#ifndef PREFETCH_SCAN_FORECAST_H
#define PREFETCH_SCAN_FORECAST_H

#include "lib/ilist.h"
#include "utils/resowner.h"

#include "keys/burst.h"
#include "keys/peeks.h"

/* The position of a source that has not started, or has ended. */
#define NO_POSITION (-1)

typedef struct Forecast Forecast;

/* What all of a statement's forecasts share. */
typedef struct Forecaster
{
	Account account;

	/* For forecast.c alone. */
	ResourceOwner owner;
	dlist_head	  awake;
	List		 *doubts;
	int			  doubts_resolved;
	bool		  is_set_up;
	bool		  has_failed;
} Forecaster;

/* Why rows were given fewer probes than they may need.  The owner embeds it. */
typedef struct Doubt
{
	bool (*is_resolved)(struct Doubt *self);
	bool is_raised;
} Doubt;

/* Counted from the row that the statement is at, which is the first. */
typedef struct Reach
{
	int64 certain; /* rows that it will get to */
	int64 likely;  /* rows that are worth looking at; no fewer */
} Reach;

/* Positions grow from row to row, with any gaps, until the source is rescanned. */
typedef struct ForecastOps
{
	/* That of the row that the statement is at. */
	int64 (*position)(Forecast *self);

	/* Makes that row the next to be peeked at. */
	void (*seek)(Forecast *self);

	/*
	 * Begins the next row's probes, in the peek's group and in its memory, which
	 * is current.  Returns false if no further row can be seen at present.
	 */
	bool (*peek)(Forecast *self, Peek *peek);

	/* So many of its rows that had probes have been passed since it woke. */
	Reach (*reach)(Forecast *self, int64 passed);

	/* Unless NULL, called as it goes to sleep, to free what it can. */
	void (*sleep)(Forecast *self);
} ForecastOps;

/* A source embeds this in its own state, zeroed, and sets the first three fields. */
struct Forecast
{
	const ForecastOps *ops;
	Forecaster		  *forecaster;

	/*
	 * If not 0, every step is a burst, and the next chance to take one comes
	 * within so many positions.
	 */
	int burst_interval;

	bool is_awake;

	/* For forecast.c alone. */
	dlist_node in_awake;
	PeekList   ahead;
	Ledger	   ledger;
	Burst	  *work; /* NULL while no probes are under way */
	List	  *targets;
	int64	   position;	   /* as of the last look */
	int64	   peeked_through; /* NO_POSITION if it has to seek */
	int64	   first_number;   /* since it woke */
	int64	   fruitless_ns;
	int		   fruitless_bursts;
	int		   doubts_resolved;
	bool	   is_burst;
	bool	   is_trial;
};

extern void forecaster_init(Forecaster *forecaster, MemoryContext memory,
							Relation deepest, int64 reads_before);
extern bool forecaster_note_misses(Forecaster *forecaster);
extern void forecaster_raise_doubt(Forecaster *forecaster, Doubt *doubt);
extern void forecaster_resolve_doubts(Forecaster *forecaster);
extern void forecaster_release_pins(Forecaster *forecaster);
extern void forecaster_end(Forecaster *forecaster);

extern void forecast_wake(Forecast *forecast, bool is_trial);
extern void forecast_keep_pace(Forecast *forecast, bool is_last_chance);
extern void forecast_stop(Forecast *forecast);

/* For a source's peek(), and for the callbacks of its probes. */
extern ProbeTarget *peek_target(Peek *peek, int number, const ProbeShape *shape,
								Counters *counters);
extern Burst	   *peek_burst(Peek *peek);

#endif
