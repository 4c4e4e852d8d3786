/*
 * read_policy.h
 *	  Decides, from what a scan observes, how its missing blocks are read.
 */
#ifndef PREFETCH_SCAN_READ_POLICY_H
#define PREFETCH_SCAN_READ_POLICY_H

#include "utils/relcache.h"

#include "reader/offload_trial.h"

typedef enum ReadMode
{
	READ_ON_DEMAND, /* one at a time, as stock does */
	READ_OFFLOADED, /* the kernel has them: I/O workers copy some */
	READ_ADVISED,	/* the device has them: advise, stream runs */
	READ_DIRECT_IO, /* advice is ignored: stream everything */
	READ_FORCED,	/* for tests: advise and stream, even hits */
} ReadMode;

typedef struct ReadPolicy
{
	ReadMode mode;
	Relation relation;
	bool	 may_offload; /* is READ_OFFLOADED worth a trial here? */
	uint64	 misses;
	uint64	 device_reads; /* reads that are known to have left the kernel */
	uint64	 sweeps; /* reads that were part of a walk, ours or the kernel's */
	bool	 device_is_slow; /* too slow for the kernel's own read-ahead */

	/* The rest is private. */
	int64		 waits;
	int			 kernel_lapses;
	int64		 longest_wait_us;
	int64		 total_wait_us;
	int64		 slow_waits;
	instr_time	 start;
	int64		 reads_at_start;
	uint64		 last_check;
	uint64		 next_check;
	long		 input_seen;
	long		 sleeps_seen;
	bool		 input_is_counted;
	int			 advice_credit;
	OffloadTrial trial;
} ReadPolicy;

extern int read_depth(Relation relation);

/* For every source of look-ahead. */
extern ReadPolicy *read_policy_create(Relation relation);
extern bool	 read_policy_expect_misses(ReadPolicy *policy, Relation relation);
extern int64 read_policy_saved_us(const ReadPolicy *policy);

extern void	 read_policy_init(ReadPolicy *policy, Relation relation,
							  bool may_offload);
extern void	 read_policy_note_miss(ReadPolicy *policy);
extern void	 read_policy_note_rescan(ReadPolicy *policy);
extern bool	 read_policy_note_advice(ReadPolicy *policy);
extern void	 read_policy_note_unadvised(ReadPolicy *policy);
extern void	 read_policy_note_wait(ReadPolicy *policy, int64 microseconds);
extern void	 read_policy_note_left_to_kernel(ReadPolicy *policy, bool waited);
extern int64 read_policy_latency_us(const ReadPolicy *policy);

static inline bool
read_policy_looks_ahead(const ReadPolicy *policy)
{
	return policy->mode != READ_ON_DEMAND;
}

#endif
