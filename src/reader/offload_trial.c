/*
 * offload_trial.c
 *	  Decides whether the I/O workers should help to copy from the kernel's cache.
 *
 * That takes more CPU time in all, so it needs an idle CPU.  Quotas and shared
 * cores may spoil it even so, and the scan therefore times itself both ways, in
 * epochs of OFFLOAD_EPOCH misses.
 *
 * What help gains or loses goes to a balance, which outlasts the scan.  No trial
 * begins while that is negative, and scans without help pay the debt off at
 * OFFLOAD_LOSS_PERCENT of their time.
 */
#include "postgres.h"

#include "reader/offload_trial.h"
#include "tuning.h"

/*
 * The bounds keep old gains from hiding new losses, and an epoch in which the
 * query stood still, as a cursor does, from ruling out trials for good.
 */
static void
add_to_balance(const OffloadTrial *trial, int64 *balance_us, int64 gain_us)
{
	int64 bound = SAMPLE_SIZE * trial->time_to_beat_us;

	*balance_us = Max(Min(*balance_us + gain_us, bound), -bound);
}

static void
end_epoch_without_help(OffloadTrial *trial, int64 *balance_us, int64 epoch_us)
{
	/* The better of two, since either may have lost the CPU. */
	trial->time_to_beat_us = Min(epoch_us, trial->last_epoch_us);
	trial->last_epoch_us = epoch_us;
	if (*balance_us < 0)
		*balance_us += epoch_us * OFFLOAD_LOSS_PERCENT / 100;

	/* A shorter scan would be over before the workers are up to speed. */
	if (++trial->epochs > SAMPLE_SIZE && *balance_us >= 0)
		trial->state = OFFLOAD_WANTED;
}

/* A trial may lose one epoch's time beyond its deposit, as the workers wake up. */
static void
end_epoch_with_help(OffloadTrial *trial, int64 *balance_us, int64 epoch_us)
{
	bool is_stale = ++trial->epochs == OFFLOAD_EPOCH;

	add_to_balance(trial, balance_us, trial->time_to_beat_us - epoch_us);
	if (*balance_us < -2 * trial->time_to_beat_us || is_stale)
		*trial = (OffloadTrial){0};
}

/* The scan has had so many more misses, none of which reached the device. */
void
offload_trial_note_misses(OffloadTrial *trial, int64 *balance_us, int64 misses,
						  int64 elapsed_us)
{
	int64 epoch_us;

	Assert(trial->state != OFFLOAD_WANTED);
	trial->misses += misses;
	trial->elapsed_us += elapsed_us;
	if (trial->misses < OFFLOAD_EPOCH)
		return;

	epoch_us = trial->elapsed_us * OFFLOAD_EPOCH / trial->misses;
	trial->misses = trial->elapsed_us = 0;
	if (trial->state == OFFLOAD_RUNNING)
		end_epoch_with_help(trial, balance_us, epoch_us);
	else
		end_epoch_without_help(trial, balance_us, epoch_us);
}

/*
 * Takes an epoch's time as a deposit, since a scan's last epoch is never judged.
 * A refusal costs the same: even a busy machine has idle moments, which asking
 * often would find.
 */
void
offload_trial_begin(OffloadTrial *trial, int64 *balance_us, bool has_spare_cpu)
{
	Assert(trial->state == OFFLOAD_WANTED);
	add_to_balance(trial, balance_us, -trial->time_to_beat_us);
	trial->state = has_spare_cpu ? OFFLOAD_RUNNING : OFFLOAD_IDLE;
	trial->epochs = 0;
}
