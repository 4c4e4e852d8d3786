/*
 * offload_trial.h
 *	  Decides whether the I/O workers should help to copy from the kernel's cache.
 */
#ifndef PREFETCH_SCAN_OFFLOAD_TRIAL_H
#define PREFETCH_SCAN_OFFLOAD_TRIAL_H

typedef enum OffloadState
{
	OFFLOAD_IDLE,
	OFFLOAD_WANTED, /* offload_trial_begin() is to be called */
	OFFLOAD_RUNNING,
} OffloadState;

/* For the controller alone.  A zeroed one is ready for use. */
typedef struct OffloadTrial
{
	OffloadState state;
	int			 epochs;	 /* in this state */
	int64		 misses;	 /* in this epoch */
	int64		 elapsed_us; /* likewise */
	int64		 last_epoch_us;
	int64		 time_to_beat_us;
} OffloadTrial;

extern void offload_trial_note_misses(OffloadTrial *trial, int64 *balance_us,
									  int64 misses, int64 elapsed_us);
extern void offload_trial_begin(OffloadTrial *trial, int64 *balance_us,
								bool has_spare_cpu);

#endif
