/*
 * offload_trial.c
 *	  Decides whether the I/O workers should help to copy from the kernel's cache.
 *
 * That takes more CPU time in all, so it needs an idle CPU.  Quotas and shared
 * cores may spoil it even so, and the scan therefore times itself both ways, in
 * epochs of so many misses.  Wins and losses go to a balance.  Once that is
 * spent, the next trial has to be saved up for.
 */
#include "postgres.h"

#include <unistd.h>

#include "storage/fd.h"

#include "reader/clock.h"
#include "reader/offload_trial.h"
#include "reader/read_policy.h"
#include "reader/worker_batch.h"

#define EPOCH_MISSES 256

/* A shorter scan would be over before the workers are up to speed. */
#define EPOCHS_BEFORE_TRIAL 8

/* After these, the time to beat is stale. */
#define EPOCHS_PER_TRIAL 256

/* In microseconds.  The fee covers a scan that ends before it can be judged. */
#define MAX_BALANCE 10000
#define STAKE 2000
#define FEE 400

/* The share of its time that a scan without help saves up. */
#define SAVINGS_RATE 0.01

static double balance = MAX_BALANCE / 2;

/* The floor is for an epoch in which the query stood still, as a cursor does. */
static void
add_to_balance(double microseconds)
{
	balance = Max(Min(balance + microseconds, MAX_BALANCE), -MAX_BALANCE);
}

/* Only Linux tells how many processes want a CPU at this moment. */
static bool
has_idle_cpu(void)
{
	FILE *file = AllocateFile("/proc/loadavg", "r");
	long  runnable;
	bool  known;

	if (file == NULL)
		return false;
	known = fscanf(file, "%*s %*s %*s %ld", &runnable) == 1;
	FreeFile(file);
	return known && runnable < sysconf(_SC_NPROCESSORS_ONLN);
}

/* The time to beat is the better of two, since either may have lost the CPU. */
static void
consider_trial(OffloadTrial *trial, double time, int depth)
{
	double previous = trial->time_to_beat;

	trial->time_to_beat = time;
	add_to_balance(time * SAVINGS_RATE);
	if (++trial->epochs < EPOCHS_BEFORE_TRIAL)
		return;

	trial->epochs = 0;
	if (balance < STAKE || worker_batch_limit(depth) == 0)
		return;

	/* Even a busy machine has idle moments, which asking often would find. */
	if (!has_idle_cpu())
	{
		add_to_balance(-STAKE);
		return;
	}
	trial->running = true;
	trial->time_to_beat = Min(time, previous);
	add_to_balance(-FEE);
}

static void
judge_trial(OffloadTrial *trial, double time)
{
	add_to_balance(trial->time_to_beat - time);
	if (balance < 0 || ++trial->epochs == EPOCHS_PER_TRIAL)
		*trial = (OffloadTrial){0};
}

/* May begin or end the trial. */
void
offload_trial_note_miss(OffloadTrial *trial, Relation relation)
{
	int64 elapsed;

	if (trial->misses++ == 0)
		INSTR_TIME_SET_CURRENT(trial->epoch_start);
	if (trial->misses <= EPOCH_MISSES)
		return;
	trial->misses = 0;

	elapsed = microseconds_since(trial->epoch_start);
	if (trial->running)
		judge_trial(trial, (double) elapsed);
	else
		consider_trial(trial, (double) elapsed, read_depth(relation));
}
