/*
 * observe.h
 *	  Everything that look-ahead may know of time, the machine and the caches.
 *
 * With prefetch_scan.debug_seed set, the answers are made up.  So nothing but
 * hints may depend on them: not a result, and not what is reported as measured.
 */
#ifndef PREFETCH_SCAN_OBSERVE_H
#define PREFETCH_SCAN_OBSERVE_H

#include "executor/instrument.h"

/* Running totals. */
typedef struct ProcessUsage
{
	int64 input;  /* ru_inblock */
	int64 sleeps; /* ru_nvcsw */
} ProcessUsage;

/* None of these three ever goes back, not even when the seed changes. */
extern int64 clock_ns(void); /* since some fixed moment */
extern int64 clock_us(void);
extern int64 cpu_time_ns(void);

extern int64		statement_age_us(void);
extern ProcessUsage process_usage_now(void);
extern ProcessUsage process_usage_before_recent_reads(void);
extern bool			machine_has_idle_cpu(void);
extern int			observed_kernel_readahead(const char *directory);

extern bool observations_start_anew(uint64 *era);

/* For the setting's assign hook. */
extern void observe_set_seed(int seed);

/* Only for the functions below.  Once set, it stays set. */
extern bool observe_has_had_seed;

extern int64 observed_reads_after_seed(void);
extern bool	 observed_fact_after_seed(bool actual);
extern int	 observed_amount_after_seed(int actual);

/* The blocks that this backend has read into shared buffers; never goes back. */
static inline int64
observed_reads(void)
{
	return unlikely(observe_has_had_seed) ? observed_reads_after_seed() :
											pgBufferUsage.shared_blks_read;
}

/* Hits and reads together.  No cache changes that sum, so no seed does. */
static inline int64
pages_touched(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read;
}

/* For a condition that only steers hints.  With a seed, it may be the opposite. */
static inline bool
observed_fact(bool actual)
{
	return unlikely(observe_has_had_seed) ? observed_fact_after_seed(actual) :
											actual;
}

/*
 * For a distance or a budget.  With a seed, it is anything from 1 to the actual
 * amount, and likely to be small.  An amount below 1 is returned as it is.
 */
static inline int
observed_amount(int actual)
{
	return unlikely(observe_has_had_seed) ? observed_amount_after_seed(actual) :
											actual;
}

#endif
