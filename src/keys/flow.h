/*
 * flow.h
 *	  Takes a peeked row up through the plan, and begins the probes for its keys.
 *
 * A row on its way up starts dry runs, which go down and send up rows of their
 * own.  So the flow*.c files and dry_run.c call each other, and share this header.
 */
#ifndef PREFETCH_SCAN_FLOW_H
#define PREFETCH_SCAN_FLOW_H

#include "keys/peeked_row.h"
#include "tuning.h"

/* How many rows a dry run is asked for, if it is not a known few. */
#define EVERY_ROW MAX_KEYS_AHEAD

/* For a row that has yet to meet its node's conditions, and for one that has. */
extern void flow_through_node(PeekedRow *row);
extern void flow_from_node(PeekedRow *row);

/* Begins a row's uses.  With a callback, their results are bound to it first. */
extern void flow_begin_uses(PeekedRow *row, List *uses,
							void (*then)(PeekedRow *));

extern void		 flow_to_receiver(PeekedRow *row);
extern Counters *flow_counters(const PeekedRow *row, bool of_values);

/* For a join's row, of which only the outer side is known; and for a source's inner row. */
extern void flow_enter_nested_loop(PeekedRow *row);
extern void flow_enter_hash_join(PeekedRow *row);
extern void flow_enter_from_inner_side(PeekedRow *inner);
extern bool flow_note_match(PeekedRow *row);

/* The node is asked for so many rows.  Those that are made flow up from it. */
extern void dry_run_start(DryRun *run, Stage *stage, int rows);

/* For a node about whose rows there is no telling. */
extern void dry_run_guess(DryRun *run, Stage *stage);

/* Are a node's rows worth making in this run? */
static inline bool
flow_wants_rows(const Stage *stage, const DryRun *run)
{
	return stage->has_uses || stage->feeds_keys || run->needs_rows;
}

#endif
