/*
 * process_usage.c
 *	  What the operating system tells of this process and of the machine.
 */
#include "postgres.h"

#include <sys/resource.h>
#include <unistd.h>

#include "executor/instrument.h"
#include "storage/fd.h"

#include "reader/process_usage.h"
#include "tuning.h"

/* Linux answers twice as fast for one thread. */
#ifndef RUSAGE_THREAD
#define RUSAGE_THREAD RUSAGE_SELF
#endif

static ProcessUsage latest;

/* The last time that the input counter was seen to have moved. */
static ProcessUsage before_input;
static int64		reads_at_input;

ProcessUsage
process_usage_now(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	if (usage.ru_inblock != latest.input)
	{
		before_input = latest;
		reads_at_input = pgBufferUsage.shared_blks_read;
	}
	latest = (ProcessUsage){usage.ru_inblock, usage.ru_nvcsw};
	return latest;
}

/*
 * A baseline, at no cost, for someone who has only just had a miss.  The latest
 * look will not always do: a join hears of a miss after its inner scan has.
 */
ProcessUsage
process_usage_before_recent_reads(void)
{
	return pgBufferUsage.shared_blks_read - reads_at_input < CHECK_INTERVAL ?
			   before_input :
			   latest;
}

/* Only Linux tells how many processes want a CPU at this moment. */
bool
machine_has_idle_cpu(void)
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
