/*
 * device.c
 *	  What a backend has learnt about a tablespace's storage.
 *
 * The latency is the median of the last few timed reads.  A mean would not do,
 * since a read also takes long when the backend loses the CPU during it.
 */
#include "postgres.h"

#include "reader/device.h"

/* Of two in the middle it takes the lower, as timings only ever err upward. */
static int64
median(const int64 *values, int count)
{
	int64 sorted[SAMPLE_SIZE] = {0};

	Assert(count > 0 && count <= SAMPLE_SIZE);
	for (int i = 0; i < count; i++)
	{
		int place = i;

		for (; place > 0 && sorted[place - 1] > values[i]; place--)
			sorted[place] = sorted[place - 1];
		sorted[place] = values[i];
	}
	return sorted[(count - 1) / 2];
}

void
device_add_sample(Device *device, int64 latency_us)
{
	Assert(latency_us > 0);
	memmove(device->samples + 1, device->samples,
			sizeof(int64) * (SAMPLE_SIZE - 1));
	device->samples[0] = latency_us;
	device->scans_since_sample = 0;
	device->sample_count = Min(device->sample_count + 1, SAMPLE_SIZE);
	device->latency_us = median(device->samples, device->sample_count);
}

/*
 * Look-ahead that hides every wait would also hide that the device is not as
 * slow as we think.  So slow samples expire once several scans have added none.
 */
void
device_expire_samples(Device *device)
{
	if (device->latency_us >= SLOW_READ_US &&
		device->scans_since_sample > SAMPLE_SIZE)
		device->sample_count = device->latency_us = 0;
}
