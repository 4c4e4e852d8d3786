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

#define SHORTEST_PHASE 4
#define LONGEST_PHASE 30000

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

static void
start_phase(void)
{
	phase = (Phase){.answers_left = magnitude(SHORTEST_PHASE, LONGEST_PHASE)};
	phase.shortens_amounts = chance(0.75);

	switch (pg_prng_uint64_range(&generator, 0, 2))
	{
		case 0:
			/* All is cached, or nearly. */
			phase.longest_step_ns = QUICK_STEP_NS;
			phase.miss_rate = chance(0.5) ? 0 : 1.0 / magnitude(30, 3000);
			phase.stall_rate = chance(0.5) ? 0 : any_rate();
			break;
		case 1:
			/* Little is cached, and the device is slow. */
			phase.longest_step_ns = magnitude(NS_PER_US, SLOW_STEP_NS);
			phase.stall_rate = any_rate();
			phase.miss_rate = phase.error_rate = 0.9;
			phase.input_rate = phase.sleep_rate = 0.9;
			break;
		default:
			phase.longest_step_ns = magnitude(QUICK_STEP_NS, SLOW_STEP_NS);
			phase.stall_rate = any_rate();
			phase.miss_rate = any_rate();
			phase.input_rate = any_rate();
			phase.sleep_rate = any_rate();
			phase.error_rate = any_rate();
			break;
	}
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
	phase.answers_left = 0;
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
