/*
 * observe.c
 *	  Everything that look-ahead may know of time, the machine and the caches.
 *
 * Look-ahead starts, stops and changes its distance by what it observes, so a
 * test on a real machine takes few of its branches, and other ones each time.
 * With prefetch_scan.debug_seed, simulation.c answers in the machine's place.
 *
 * The simulation starts again at each of the client's statements, from the seed
 * and the statement's text.  A failure therefore repeats without the statements
 * that came before it, and one seed still treats all statements differently.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "tcop/tcopprot.h"
#include "utils/timestamp.h"

#include "reader/kernel_readahead.h"
#include "reader/observe.h"
#include "reader/simulation.h"
#include "tuning.h"

/* Linux answers twice as fast for one thread. */
#ifndef RUSAGE_THREAD
#define RUSAGE_THREAD RUSAGE_SELF
#endif

/*
 * A total that grows as the actual one does, or with a seed by what is drawn.
 * It never jumps back, since a cursor may hold an old value when the seed is set.
 */
typedef struct Total
{
	int64 value;
	int64 actual; /* at the last look */
} Total;

typedef struct UsageHistory
{
	ProcessUsage latest;

	/* The last time that the input counter was seen to have moved. */
	ProcessUsage before_input;
	int64		 reads_at_input;
} UsageHistory;

bool observe_has_had_seed;

static int	  current_seed;
static uint64 current_era; /* see observations_start_anew() */

static TimestampTz simulated_statement; /* its start; 0 for none */
static int64	   simulated_start_ns;	/* the same by clock_ns() */

static Total reads, elapsed, cpu_time, input, sleeps;

static UsageHistory history;

static int64
actual_clock_ns(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_NANOSEC(now);
}

static int64
actual_cpu_time_ns(void)
{
	struct timespec time = {0};

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static ProcessUsage
actual_usage(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return (ProcessUsage){usage.ru_inblock, usage.ru_nvcsw};
}

/*
 * Only Linux tells how many processes want a CPU at this moment.  AllocateFile()
 * would raise an error if the backend had used up its share of such files.
 */
static bool
actual_idle_cpu(void)
{
	int		file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	char	line[128];
	ssize_t length;
	long	runnable;

	if (file < 0)
		return false;
	length = read(file, line, sizeof(line) - 1);
	close(file);
	line[Max(length, 0)] = '\0';
	return sscanf(line, "%*s %*s %*s %ld", &runnable) == 1 &&
		   runnable < sysconf(_SC_NPROCESSORS_ONLN);
}

static int64
follow(Total *total, int64 actual)
{
	total->value += actual - total->actual;
	total->actual = actual;
	return total->value;
}

/* What really happened under a seed is passed over. */
static void
catch_up(Total *total, int64 actual)
{
	if (current_seed == 0)
		follow(total, actual);
	total->actual = actual;
}

void
observe_set_seed(int seed)
{
	ProcessUsage usage;

	if (seed == current_seed)
		return;
	usage = actual_usage();
	catch_up(&reads, pgBufferUsage.shared_blks_read);
	catch_up(&elapsed, actual_clock_ns());
	catch_up(&cpu_time, actual_cpu_time_ns());
	catch_up(&input, usage.input);
	catch_up(&sleeps, usage.sleeps);

	current_seed = seed;
	current_era++;
	simulated_statement = 0;
	observe_has_had_seed = true;
}

static void
simulate_new_statement(void)
{
	const char *text = debug_query_string ? debug_query_string : "";

	simulation_start(hash_bytes_extended((const unsigned char *) text,
										 (int) strlen(text), current_seed) +
					 ParallelWorkerNumber);
	simulated_statement = GetCurrentStatementStartTimestamp();
	current_era++;

	/* From a whole second, clock_us() rounds in the same way each time. */
	elapsed.value += NS_PER_S - elapsed.value % NS_PER_S;
	simulated_start_ns = elapsed.value - simulation_first_age_ns();
	history.latest = (ProcessUsage){input.value, sleeps.value};
	history.before_input = history.latest;
	history.reads_at_input = reads.value;
}

/* If so, the simulation is ready for the current statement. */
static inline bool
is_seeded(void)
{
	if (likely(current_seed == 0))
		return false;
	if (simulated_statement != GetCurrentStatementStartTimestamp())
		simulate_new_statement();
	return true;
}

/*
 * Should the caller forget what it has learnt from earlier statements?  It must
 * for a seeded one to repeat, and so that none is misled by made-up answers.
 * The caller keeps *era beside that knowledge, and starts it at zero.
 */
bool
observations_start_anew(uint64 *era)
{
	(void) is_seeded();
	if (likely(*era == current_era))
		return false;
	*era = current_era;
	return true;
}

int64
observed_reads_after_seed(void)
{
	if (is_seeded())
		return reads.value += simulation_reads();
	return follow(&reads, pgBufferUsage.shared_blks_read);
}

bool
observed_fact_after_seed(bool actual)
{
	return is_seeded() && simulation_errs() ? !actual : actual;
}

int
observed_amount_after_seed(int actual)
{
	return is_seeded() && actual > 1 ? simulation_amount(actual) : actual;
}

int64
clock_ns(void)
{
	if (is_seeded())
		return elapsed.value += simulation_time_ns();
	return follow(&elapsed, actual_clock_ns());
}

int64
clock_us(void)
{
	return clock_ns() / NS_PER_US;
}

/* What this thread has used, without its waits. */
int64
cpu_time_ns(void)
{
	if (is_seeded())
		return cpu_time.value += simulation_time_ns();
	return follow(&cpu_time, actual_cpu_time_ns());
}

/* The time since the client's statement arrived. */
int64
statement_age_us(void)
{
	if (is_seeded())
		return (clock_ns() - simulated_start_ns) / NS_PER_US;
	return GetCurrentTimestamp() - GetCurrentStatementStartTimestamp();
}

ProcessUsage
process_usage_now(void)
{
	ProcessUsage usage;

	if (is_seeded())
	{
		usage.input = input.value += simulation_input();
		usage.sleeps = sleeps.value += simulation_sleeps();
	}
	else
	{
		usage = actual_usage();
		usage.input = follow(&input, usage.input);
		usage.sleeps = follow(&sleeps, usage.sleeps);
	}

	if (usage.input != history.latest.input)
	{
		history.before_input = history.latest;
		history.reads_at_input = observed_reads();
	}
	return history.latest = usage;
}

/*
 * A baseline, at no cost, for someone who has only just had a miss.  The latest
 * look will not always do: a join hears of a miss after its inner scan has.
 */
ProcessUsage
process_usage_before_recent_reads(void)
{
	int64 reads_now = observed_reads();

	return reads_now - history.reads_at_input < CHECK_INTERVAL ?
			   history.before_input :
			   history.latest;
}

/* A seeded run asks the machine too, so that tests reach that code. */
bool
machine_has_idle_cpu(void)
{
	bool actual = actual_idle_cpu();

	return is_seeded() ? simulation_has_idle_cpu() : actual;
}

/*
 * How many blocks the kernel keeps in flight for a walk through a file in that
 * directory: the window that is being used, and the next.  Never 0.
 */
int
observed_kernel_readahead(const char *directory)
{
	int64 actual = INT64CONST(2) * 1024 * kernel_readahead_kb(directory) /
				   BLCKSZ;

	if (is_seeded())
		return simulation_amount(MAX_PENDING_BLOCKS);
	return actual > 0 ? (int) Min(actual, MAX_PENDING_BLOCKS) :
						KERNEL_READAHEAD;
}
