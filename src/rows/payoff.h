/*
 * payoff.h
 *	  Whether probing for keys saves more time than it takes.
 *
 * The balance is the time that the reads which were started early would have
 * taken on demand, less the time spent on copying rows, working out keys,
 * probing and waiting.  Probing goes on while that is not negative.  After that,
 * a small share of the time that passes pays for the next attempt.
 */
#ifndef PREFETCH_SCAN_PAYOFF_H
#define PREFETCH_SCAN_PAYOFF_H

#include "reader/observe.h"
#include "reader/read_policy.h"
#include "tuning.h"

typedef struct Payoff
{
	int64 balance_ns;
	int64 saved_us; /* as of the last entry */
	int64 clock_ns; /* likewise */
} Payoff;

/* Starts a stretch of time, and returns the length of the last. */
static inline int64
payoff_lap(Payoff *payoff)
{
	int64 before = payoff->clock_ns;

	payoff->clock_ns = clock_ns();
	return before == 0 ? 0 : payoff->clock_ns - before;
}

/*
 * Keeping little of what was saved ends the probing soon in a cached stretch.
 * Owing one read at most lets it resume after the process has lost the CPU.
 */
static inline void
payoff_add(Payoff *payoff, const ReadPolicy *policy, int64 amount)
{
	int64 saved = read_policy_saved_us(policy);
	int64 latency = read_policy_latency_us(policy) * NS_PER_US;

	payoff->balance_ns += amount + (saved - payoff->saved_us) * NS_PER_US;
	payoff->saved_us = saved;
	payoff->balance_ns = Max(Min(payoff->balance_ns, PATIENCE_MISSES * latency),
							 -latency);
}

/* The time since the last lap went into probing.  The clock misses some of the cost. */
static inline void
payoff_spend(Payoff *payoff, const ReadPolicy *policy)
{
	int64 time = payoff_lap(payoff);

	payoff_add(payoff, policy, -Max(time, HINT_COST_US * NS_PER_US));
}

/*
 * The time since the last lap went into waiting for a block.  That uses up what
 * its read was credited with, but stock would have had to wait for it too.
 */
static inline void
payoff_wait(Payoff *payoff, const ReadPolicy *policy)
{
	int64 time = payoff_lap(payoff);

	payoff_add(payoff, policy, -Min(time, Max(payoff->balance_ns, 0)));
}

/*
 * The time since the last lap went into reading on demand.  Half of what may be
 * risked is spent already, on watching the rows.
 */
static inline void
payoff_save_up(Payoff *payoff, const ReadPolicy *policy)
{
	payoff_add(payoff, policy, payoff_lap(payoff) / (2 * TIME_AT_RISK_DIVISOR));
}

static inline bool
payoff_is_good(const Payoff *payoff)
{
	return payoff->balance_ns >= 0;
}

#endif
