/*
 * device.h
 *	  What a backend has learnt about a tablespace's storage.
 */
#ifndef PREFETCH_SCAN_DEVICE_H
#define PREFETCH_SCAN_DEVICE_H

#include "reader/congestion.h"
#include "tuning.h"

/* What the process's input counter, ru_inblock, means on this file system. */
typedef enum InputMeaning
{
	INPUT_UNTESTED,		 /* some file systems never move it */
	INPUT_MEANS_DEVICE,	 /* advice has been seen to move it */
	INPUT_MEANS_NOTHING, /* cached reads move it too, as on ZFS */
} InputMeaning;

/* For the controller alone.  A zeroed one knows nothing. */
typedef struct Device
{
	InputMeaning input;
	int64		 proven_reads; /* times that the device was seen to be read */
	int64		 offload_balance_us; /* see offload_trial.c */

	int64 latency_us; /* the median of the samples, or 0 */
	int	  sample_count;
	int64 scans_since_sample;	/* that read from the device */
	int64 samples[SAMPLE_SIZE]; /* the newest first */

	int kernel_readahead; /* blocks that it keeps in flight; 0 until asked for */
	Congestion congestion;
} Device;

extern void device_add_sample(Device *device, int64 latency_us);
extern void device_expire_samples(Device *device);

#endif
