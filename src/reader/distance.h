/*
 * distance.h
 *	  The one rule for how far to look ahead, in blocks, leaves or entries.
 *
 * The distance grows on a miss and shrinks on a hit (Patience), and never goes
 * beyond what has been earned (distance_earned).
 */
#ifndef PREFETCH_SCAN_DISTANCE_H
#define PREFETCH_SCAN_DISTANCE_H

#include "tuning.h"

/*
 * How many more hits look-ahead may come across before it stops.  A miss adds
 * as many as could be paid for with the time that its early read saves.
 */
typedef struct Patience
{
	int64 hits_left;
} Patience;

static inline void
patience_note_miss(Patience *patience, int64 worth)
{
	Assert(worth > 0 && patience->hits_left >= 0);
	patience->hits_left = Min(patience->hits_left + worth,
							  worth * PATIENCE_MISSES);
}

static inline void
patience_note_hits(Patience *patience, int64 hits)
{
	Assert(hits >= 0);
	patience->hits_left = Max(patience->hits_left - hits, 0);
}

static inline bool
patience_remains(const Patience *patience)
{
	return patience->hits_left > 0;
}

/*
 * How much may be read that the query might never need, after it has used so
 * much?  A query that stops early has then done twice stock's work at most.
 */
static inline int64
distance_earned(int64 used)
{
	return used + FREE_BLOCKS;
}

/* The same for a reader, whose wasted blocks stay on its account. */
typedef struct Allowance
{
	int64 unused; /* blocks read early, and not used so far */
	int64 used;	  /* read early, by us or the kernel, and used */
	int64 read_on_demand;
} Allowance;

/* Reads on demand count a little, so that a wasteful scan gets another try. */
static inline int64
allowance_total(const Allowance *allowance)
{
	return distance_earned(allowance->used +
						   allowance->read_on_demand / CHECK_INTERVAL);
}

static inline int64
allowance_left(const Allowance *allowance)
{
	Assert(allowance->unused >= 0);
	return allowance_total(allowance) - allowance->unused;
}

#endif
