/*
 * offload_trial.h
 *	  Decides whether the I/O workers should help to copy from the kernel's cache.
 */
#ifndef PREFETCH_SCAN_OFFLOAD_TRIAL_H
#define PREFETCH_SCAN_OFFLOAD_TRIAL_H

#include "portability/instr_time.h"
#include "utils/relcache.h"

/* While they help, a reader looks at most this many misses ahead. */
#define OFFLOAD_REACH 512

/* A zeroed one is ready for use. */
typedef struct OffloadTrial
{
	bool running;

	/* The rest is private. */
	int		   misses; /* in this epoch */
	int		   epochs; /* since the trial began or ended */
	instr_time epoch_start;
	double	   time_to_beat;
} OffloadTrial;

extern void offload_trial_note_miss(OffloadTrial *trial, Relation relation);

#endif
