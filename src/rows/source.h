/*
 * source.h
 *	  A plan node whose coming rows can be seen.
 */
#ifndef PREFETCH_SCAN_SOURCE_H
#define PREFETCH_SCAN_SOURCE_H

#include "core/intercept.h"
#include "keys/flow.h"

typedef struct Source Source;

/* Each kind embeds this in its own state. */
struct Source
{
	Forecast   forecast;
	PlanState *node;

	/* Unless NULL, called before a rescan, if the source has ever been woken. */
	void (*on_rescan)(Source *self);

	/* Set when it is first woken. */
	Stage *stage;
	Origin origin;

	/* For the pages that hold its own rows. */
	UseRecord record;
	Counters  own_pages;

	/* For source.c alone. */
	RescanListener listener;
	int64		   results_before; /* of the LIMIT above, when it woke */
};

extern Source *source_create(Size size, PlanState *node,
							 const ForecastOps *ops);
extern void	   source_wake(Source *source, Counters *counters, bool is_trial);
extern Forecaster *forecaster_of(EState *estate, int64 reads_before);

/* For the kinds of source. */
extern Reach	  source_reach(Forecast *forecast, int64 passed);
extern PeekedRow *source_begin_row(Source *source, Peek *peek, int64 position);
extern void		  source_pass_row(PeekedRow *row);
extern void		  source_fetch_rows(Source *source, Peek *peek, int64 position,
									const PageRows *rows, bool is_requested);
extern bool		  source_has_row(const Source *source);
extern void source_pass_current_row(Source *source, Peek *peek, int64 position);

/* Each returns NULL if the node's rows cannot be seen after all. */
extern Source *index_source_create(PlanState *node);
extern Source *seq_source_create(PlanState *node);
extern Source *bitmap_source_create(PlanState *node);
extern Source *tid_source_create(PlanState *node);
extern Source *values_source_create(PlanState *node);
extern Source *store_source_create(PlanState *node);
extern Source *unnest_source_create(PlanState *node);
extern Source *group_source_create(PlanState *node);

#endif
