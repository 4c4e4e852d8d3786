/*
 * checkpoint.h
 *	  A place where the running statement gives its forecasts control.
 */
#ifndef PREFETCH_SCAN_CHECKPOINT_H
#define PREFETCH_SCAN_CHECKPOINT_H

#include "query/hints.h"
#include "reader/observe.h"
#include "rows/source.h"

typedef struct Checkpoint
{
	PlanState *node; /* whose coming rows matter here */
	NodeHints *hints;
	bool	   is_active; /* one of their sources is awake */
	int64	   reads_seen;

	/* For checkpoint.c alone. */
	int64 misses_seen;
} Checkpoint;

/* Call these while the executor starts. */
extern NodeHints *checkpoint_hints_create(PlanState *host, bool has_label);
extern void		  checkpoint_init(Checkpoint *checkpoint, PlanState *node,
								  NodeHints *hints);
extern void		  checkpoint_prepare_sources(PlanState *node, NodeHints *hints);
extern void		  checkpoint_attach_to_scan(PlanState *node, NodeHints *hints);

/* For those who register hints of their own. */
extern void checkpoint_release_pins(NodeHints *hints);
extern void checkpoint_end(NodeHints *hints);
extern void checkpoint_before_explain(NodeHints *hints, bool verbose);

extern bool checkpoint_note_misses(Checkpoint *checkpoint);
extern void checkpoint_visit_sources(Checkpoint *checkpoint, bool wakes,
									 bool is_last_chance);
extern void checkpoint_visit_source(Checkpoint *checkpoint, Source *source,
									bool wakes, bool is_last_chance);

/* This is all that a cached row pays for. */
static inline bool
checkpoint_is_due(const Checkpoint *checkpoint)
{
	return unlikely(checkpoint->is_active ||
					observed_reads() != checkpoint->reads_seen);
}

static inline void
checkpoint_pass(Checkpoint *checkpoint)
{
	if (checkpoint_is_due(checkpoint))
		checkpoint_visit_sources(checkpoint, checkpoint_note_misses(checkpoint),
								 false);
}

#endif
