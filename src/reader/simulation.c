/*
 * simulation.c
 *	  A machine whose behaviour follows from a seed.
 *
 * Answers that were drawn independently would average out.  No scan would see a
 * thousand hits in a row and stop looking ahead, only to start again at the next
 * miss.  So the machine goes through phases, from a few answers long to tens of
 * thousands, each with its own speed and its own rate of misses.
 *
 * Its answers need not agree with each other.  Look-ahead has to be harmless on
 * any machine, also where counters are missing or the process loses the CPU.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "portability/instr_time.h"

#include "reader/simulation.h"

/* In answers.  A row takes about ten. */
#define SHORTEST_PHASE 4
#define SHORTEST_CACHED_PHASE 1000
#define LONGEST_PHASE 20000

/* Between two looks at the clock: cached work, or a wait for a slow device. */
#define QUICK_STEP_NS 200
#define SLOW_STEP_NS (4 * NS_PER_MS)

/* More than the interval at which the controller looks at the counters. */
#define MAX_EVENTS_AT_ONCE 64

/* Each rate is the share of answers in which the thing happens. */
typedef struct Phase
{
	int64  answers_left;
	int64  longest_step_ns;
	double stall_rate; /* a slow step, whatever the speed */
	double miss_rate;
	double input_rate;
	double sleep_rate;
	double error_rate;
	bool   is_cached;
	bool   shortens_amounts;
} Phase;

static pg_prng_state generator;
static Phase		 phase;

static bool
chance(double rate)
{
	return pg_prng_double(&generator) < rate;
}

/* From low to high, with each order of magnitude equally likely. */
static int64
magnitude(int64 low, int64 high)
{
	double ratio = (double) (high + 1) / low;
	int64  value = (int64) (low * pow(ratio, pg_prng_double(&generator)));

	return Min(value, high);
}

/* Never, seldom, often or nearly always. */
static double
any_rate(void)
{
	static const double rates[] = {0, 0.002, 0.03, 0.3, 0.9};

	return rates[pg_prng_uint64_range(&generator, 0, lengthof(rates) - 1)];
}

/*
 * All is cached, or nearly.  It lasts long enough for look-ahead to give up.  The
 * clock is seldom read here, so stalls make two observers come to other verdicts.
 */
static Phase
cached_phase(void)
{
	Phase cached = {.is_cached = true, .longest_step_ns = QUICK_STEP_NS};

	cached.answers_left = magnitude(SHORTEST_CACHED_PHASE, LONGEST_PHASE);
	cached.miss_rate = chance(0.75) ? 0 : 1.0 / magnitude(30, 3000);
	cached.stall_rate = chance(0.25) ? 0 : 0.3;
	return cached;
}

/* Little is cached, and the counters show that misses reach a device. */
static Phase
cold_phase(void)
{
	Phase cold = {.input_rate = 0.9, .sleep_rate = 0.9, .error_rate = 0.9};

	cold.answers_left = magnitude(SHORTEST_PHASE, LONGEST_PHASE);
	cold.longest_step_ns = magnitude(1, SLOW_STEP_NS);
	cold.miss_rate = chance(0.5) ? 0.9 : 1.0 / magnitude(2, 300);
	cold.stall_rate = chance(0.5) ? 0 : any_rate();
	return cold;
}

/* The kernel's cache answers the misses, which is when I/O workers may help. */
static Phase
page_cache_phase(void)
{
	Phase warm = {.miss_rate = 0.9, .error_rate = 0.9};

	warm.answers_left = magnitude(SHORTEST_CACHED_PHASE, LONGEST_PHASE);
	warm.longest_step_ns = magnitude(QUICK_STEP_NS, NS_PER_MS);
	return warm;
}

static Phase
erratic_phase(void)
{
	Phase erratic = cold_phase();

	erratic.miss_rate = any_rate();
	erratic.input_rate = any_rate();
	erratic.sleep_rate = any_rate();
	erratic.error_rate = any_rate();
	return erratic;
}

static void
start_phase(void)
{
	if (!phase.is_cached && chance(0.25))
		phase = cached_phase();
	else if (chance(0.1))
		phase = page_cache_phase();
	else
		phase = chance(0.6) ? cold_phase() : erratic_phase();
	phase.shortens_amounts = chance(0.75);
}

/* The phase in which the next answer falls. */
static const Phase *
next_answer(void)
{
	if (phase.answers_left == 0)
		start_phase();
	phase.answers_left--;
	return &phase;
}

/* Mostly none or one. */
static int64
events(double rate)
{
	if (!chance(rate))
		return 0;
	return chance(0.75) ? 1 : magnitude(1, MAX_EVENTS_AT_ONCE);
}

void
simulation_start(uint64 seed)
{
	pg_prng_seed(&generator, seed);
	phase = (Phase){0};
}

/* How old the statement is at the first observation. */
int64
simulation_first_age_ns(void)
{
	return chance(0.75) ? SLOW_STEP_NS : magnitude(NS_PER_US, SLOW_STEP_NS);
}

int64
simulation_time_ns(void)
{
	const Phase *now = next_answer();
	int64		 longest = chance(now->stall_rate) ? SLOW_STEP_NS :
													 now->longest_step_ns;

	return (int64) pg_prng_uint64_range(&generator, 1, longest);
}

int64
simulation_reads(void)
{
	return events(next_answer()->miss_rate);
}

int64
simulation_input(void)
{
	return events(next_answer()->input_rate);
}

int64
simulation_sleeps(void)
{
	return events(next_answer()->sleep_rate);
}

/* Should a fact be reported as its opposite? */
bool
simulation_errs(void)
{
	return chance(next_answer()->error_rate);
}

bool
simulation_has_idle_cpu(void)
{
	return chance(0.5);
}

int
simulation_amount(int most)
{
	Assert(most >= 1);
	return next_answer()->shortens_amounts ? (int) magnitude(1, most) : most;
}
