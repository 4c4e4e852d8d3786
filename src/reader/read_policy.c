/*
 * read_policy.c
 *	  Decides, from what a scan observes, how its missing blocks are read.
 *
 *	OFFLOADED <-- wins a timed trial -- ON_DEMAND -- the device is read --> ADVISED
 *			  ------- loses it -------->		  <-- advice starts no I/O ---
 *
 * A block that shared buffers lack is in the kernel's cache or on the device.
 * Advice hides the device's latency, but only costs time if the kernel has the
 * block.  The process's input counter tells the two apart; a clock can only
 * rule the device out, since it also runs while other processes have the CPU.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "common/pg_prng.h"
#include "executor/instrument.h"
#include "storage/fd.h"
#include "utils/rel.h"
#include "utils/spccache.h"

#include "reader/clock.h"
#include "reader/read_policy.h"
#include "reader/shared_buffers.h"
#include "settings.h"

/* Misses between two looks at the input counter, once past the first few. */
#define CHECK_INTERVAL 32

/* No device answers in this time. */
#define QUICK_READ_US 25

/* A scan that ends sooner than this would not repay setting look-ahead up. */
#define MIN_AGE_US 400

/* No copy from the kernel's cache takes this long. */
#define DEVICE_WAIT_US 250

/* A local SSD seldom takes this long, even for a large read. */
#define SLOW_WAIT_US 700

/* Waits, less prompt arrivals, that show the kernel not to be reading ahead. */
#define MAX_KERNEL_LAPSES 8

/* Fruitless advice that is tolerated on a suspicion, and after a proof. */
#define TRIAL_CREDIT 16
#define FULL_CREDIT 256

/* The input counter's latest known value; a new scan's baseline. */
static long latest_input;

/* How many reads may be in flight; the relation may be NULL.  With 0, none is early. */
int
read_depth(Relation relation)
{
	return get_tablespace_io_concurrency(
		relation ? relation->rd_locator.spcOid : InvalidOid);
}

void
read_policy_init(ReadPolicy *policy, Relation relation, bool may_offload)
{
	*policy = (ReadPolicy){
		.mode = prefetch_scan_force_lookahead ? READ_FORCED : READ_ON_DEMAND,
		.relation = relation,
		.may_offload = may_offload,
		.input_seen = latest_input,
		.reads_at_start = pgBufferUsage.shared_blks_read,
	};
	INSTR_TIME_SET_CURRENT(policy->start);
}

/* Has the process read from a device since the last call, and slept how often? */
static bool
sample_usage(ReadPolicy *policy, long *sleeps)
{
	struct rusage usage;
	bool		  had_input;

	getrusage(RUSAGE_SELF, &usage);
	had_input = usage.ru_inblock != policy->input_seen;
	*sleeps = usage.ru_nvcsw - policy->sleeps_seen;
	policy->input_seen = latest_input = usage.ru_inblock;
	policy->sleeps_seen = usage.ru_nvcsw;
	return had_input;
}

static void
set_mode(ReadPolicy *policy, ReadMode mode)
{
	policy->mode = read_depth(policy->relation) > 0 ? mode : READ_ON_DEMAND;
	policy->advice_credit = TRIAL_CREDIT;
	policy->next_check = policy->misses;
	policy->trial = (OffloadTrial){0};
}

static bool
misses_reach_device(ReadPolicy *policy)
{
	uint64 misses = policy->misses - policy->last_check;
	bool   has_baseline = policy->sleeps_seen > 0;
	long   sleeps;

	if (policy->misses < policy->next_check)
		return false;
	policy->last_check = policy->misses;
	policy->next_check = policy->misses +
						 Min(3 * policy->misses, CHECK_INTERVAL);

	/* This spares a short query a system call, which it would notice. */
	if (policy->misses < CHECK_INTERVAL)
	{
		int64 age = microseconds_since(policy->start);

		if (age < QUICK_READ_US *
					  (pgBufferUsage.shared_blks_read - policy->reads_at_start))
			return false;
		if (age < MIN_AGE_US)
		{
			policy->next_check = policy->misses + 1;
			return false;
		}
	}

	/* Some file systems count no input; there, every miss sleeps. */
	return sample_usage(policy, &sleeps) ||
		   (latest_input == 0 && has_baseline && misses > 1 &&
			(uint64) sleeps >= misses);
}

/* The scan needed a block that shared buffers did not have. */
void
read_policy_note_miss(ReadPolicy *policy)
{
	policy->misses++;
	if (policy->mode != READ_ON_DEMAND && policy->mode != READ_OFFLOADED)
		return;
	if (io_direct_flags & IO_DIRECT_DATA)
		set_mode(policy, READ_DIRECT_IO);
	else if (misses_reach_device(policy))
		set_mode(policy, READ_ADVISED);
	else if (policy->may_offload)
	{
		offload_trial_note_miss(&policy->trial, policy->relation);
		policy->mode = policy->trial.running || prefetch_scan_force_offload ?
						   READ_OFFLOADED :
						   READ_ON_DEMAND;
	}
}

/* The I/O workers are no help to many short scans. */
void
read_policy_note_rescan(ReadPolicy *policy)
{
	if (policy->mode == READ_OFFLOADED)
		policy->mode = READ_ON_DEMAND;
	policy->trial = (OffloadTrial){0};
}

/* A read was started with no sign that the device has work. */
void
read_policy_note_unadvised(ReadPolicy *policy)
{
	if (policy->mode == READ_ADVISED && --policy->advice_credit < 0)
		set_mode(policy, READ_ON_DEMAND);
	else if (policy->mode == READ_DIRECT_IO)
		policy->device_reads++;
}

/* Advice was just given.  Returns whether it may have put a read in flight. */
bool
read_policy_note_advice(ReadPolicy *policy)
{
	long sleeps;

	if (policy->mode == READ_FORCED)
		return true;
	if (sample_usage(policy, &sleeps))
	{
		policy->input_is_counted = true;
		policy->advice_credit = FULL_CREDIT;
		policy->device_reads++;
		return true;
	}
	read_policy_note_unadvised(policy);
	return !policy->input_is_counted;
}

/* The scan had to wait for a block that it had requested. */
void
read_policy_note_wait(ReadPolicy *policy, int64 microseconds)
{
	long sleeps;

	policy->longest_wait_us = Max(policy->longest_wait_us, microseconds);
	policy->total_wait_us += microseconds;
	policy->waits++;
	policy->slow_waits += microseconds >= SLOW_WAIT_US;
	if (policy->slow_waits >= 2 && 3 * policy->slow_waits >= policy->waits)
		policy->device_is_slow = true;
	if (microseconds >= DEVICE_WAIT_US && policy->mode == READ_ADVISED &&
		(sample_usage(policy, &sleeps) || sleeps > 0))
	{
		policy->advice_credit = FULL_CREDIT;
		policy->device_reads++;
	}
}

/* The scan used a block that the kernel was trusted to read ahead. */
void
read_policy_note_left_to_kernel(ReadPolicy *policy, bool waited)
{
	policy->kernel_lapses = Max(policy->kernel_lapses + (waited ? 1 : -1), 0);
	if (policy->kernel_lapses >= MAX_KERNEL_LAPSES)
		policy->device_is_slow = true;
}

/*
 * What a read on demand would take.  Look-ahead shortens most waits for a slow
 * device, while a long one for a fast device is an outlier.
 */
int64
read_policy_latency_us(const ReadPolicy *policy)
{
	return policy->device_is_slow ?
			   policy->longest_wait_us :
			   policy->total_wait_us / Max(policy->waits, 1);
}

/* The relation may be NULL, for the database's own tablespace. */
ReadPolicy *
read_policy_create(Relation relation)
{
	ReadPolicy *policy = palloc_object(ReadPolicy);

	read_policy_init(policy, relation, false);
	return policy;
}

/*
 * For work that is a single call, where no first miss can start the look-ahead.
 * Returns whether to look ahead, going by a sample of the relation's blocks.
 */
bool
read_policy_expect_misses(ReadPolicy *policy, Relation relation)
{
	BlockNumber blocks;

	if (read_policy_looks_ahead(policy))
		return true;
	blocks = RelationGetNumberOfBlocks(relation);
	for (int i = 0; i < 4 && blocks > 0; i++)
	{
		BlockNumber block = pg_prng_uint32(&pg_global_prng_state) % blocks;

		if (shared_buffers_find(relation, block) == InvalidBuffer)
		{
			set_mode(policy, io_direct_flags & IO_DIRECT_DATA ? READ_DIRECT_IO :
																READ_ADVISED);
			break;
		}
	}
	return read_policy_looks_ahead(policy);
}

/* How long the reads that were started early would have taken on demand. */
int64
read_policy_saved_us(const ReadPolicy *policy)
{
	return (int64) policy->device_reads *
		   Max(read_policy_latency_us(policy), 100);
}
