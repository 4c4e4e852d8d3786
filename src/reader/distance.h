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

/*
 * How many blocks a process may take early from work that it shares with others:
 * about as many as it has lately used in SHARE_LATENCIES times the latency.  At
 * 1 ms that is none if a block takes 20 ms, and 79 if one takes 0.1 ms.  So the
 * others are never left idle for longer than a few reads take.
 */
typedef struct Share
{
	double recent_blocks; /* each counts for less as it ages */
	int64  used_at_us;
} Share;

static inline void
share_note_use(Share *share, int blocks, int64 now_us, int64 latency_us)
{
	double horizon_us = SHARE_LATENCIES * Max(latency_us, SLOW_READ_US);

	Assert(now_us >= share->used_at_us);
	share->recent_blocks = (share->recent_blocks + blocks) * horizon_us /
						   (horizon_us + (now_us - share->used_at_us));
	share->used_at_us = now_us;
}

/* One block alone shows no pace. */
static inline int
share_blocks(const Share *share)
{
	return (int) Min(Max(share->recent_blocks - 1, 0), MAX_PENDING_BLOCKS);
}

/*
 * The CPU time that a search may still spend on finding its next pages.  It
 * comes from reads that were used, and a little from waits that had no help.
 */
typedef struct CpuBudget
{
	int64 left_ns; /* negative after an overrun */
} CpuBudget;

static inline void
cpu_budget_note_saving(CpuBudget *budget, int64 saved_us)
{
	budget->left_ns += saved_us * 1000 / SAVED_TIME_DIVISOR;
}

static inline void
cpu_budget_note_wait(CpuBudget *budget, int64 waited_us)
{
	budget->left_ns += waited_us * 1000 / WAITED_TIME_DIVISOR;
}

/* How many steps of that cost does it cover? */
static inline int64
cpu_budget_steps(const CpuBudget *budget, int64 step_ns)
{
	return Max(budget->left_ns, 0) / step_ns;
}

static inline void
cpu_budget_spend(CpuBudget *budget, int64 steps, int64 step_ns)
{
	budget->left_ns -= steps * step_ns;
}

#endif
