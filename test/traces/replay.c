/*
 * replay.c
 *	  Takes the controller through a trace, with no server, clock or disk.
 *
 * A line of a trace is an event, and then perhaps what must hold after it:
 *
 *	3x run at=100 step=10 input => mode=advised plan=advise:120+1
 *
 * "3x" repeats the event.  A word without "=" is a flag, and "#" begins a
 * comment.  The events are below, each with its words.  The output is TAP.
 */
#include "postgres.h"

#include "reader/controller.h"
#include "reader/distance.h"

#define RELATION_SIZE 1000000

static Device		device;
static Controller  *controller;
static WalkDetector walks;
static Allowance	allowance;
static Activity		unseen; /* since the controller last asked */
static RunPlan		plan;
static bool			in_flight;
static int64		start_delay_us;
static int64		checks;
static Share		share;
static CpuBudget	budget;
static int64		now_us;

/* Of the latest "serve". */
static int64 served_per_second;
static int64 limited_percent;

/* The words of the current event, with a space before and after each. */
static char words[1024];

void
ExceptionalCondition(const char *condition, const char *file, int line)
{
	printf("Bail out! %s:%d: %s\n", file, line, condition);
	exit(1);
}

static bool
has(const char *word)
{
	return strstr(words, psprintf(" %s ", word)) != NULL;
}

static int64
number(const char *name, int64 otherwise)
{
	const char *found = strstr(words, psprintf(" %s=", name));

	return found ? atoll(strchr(found, '=') + 1) : otherwise;
}

/* A new scan, in the same backend and tablespace. */
static void
begin_scan(void)
{
	controller = controller_create(&device,
								   (ControllerSettings){
									   .depth = number("depth", 16),
									   .combine_limit = 16,
									   .direct_io = has("direct_io"),
									   .force_lookahead = has("forced"),
									   .force_offload = has("force_offload"),
								   });
	if (has("may_offload"))
		controller_allow_offload(controller);
	start_delay_us = controller_start_delay_us(controller,
											   number("statement_us", 1000000));
	walks = (WalkDetector){0};
	allowance = (Allowance){0};
	unseen = (Activity){0};
	checks = 0;
}

/* A block was needed that shared buffers lacked. */
static void
miss(void)
{
	unseen.had_input |= has("input");
	unseen.sleeps += has("slept");
	unseen.elapsed_us += number("us", 0);
	if (!controller_note_miss(controller))
		return;

	checks++;
	if (controller_note_activity(controller, unseen))
		controller_note_spare_cpu(controller, has("idle_cpu"));
	unseen = (Activity){0};
}

/* A run's turn has come.  "input" is what its advice, if any, does to the counter. */
static void
run(int64 repetition)
{
	RunRequest request = {
		.run = {number("at", 0) + repetition * number("step", 0),
				number("blocks", 1)},
		.known_blocks = number("known", 1),
		.max_lead = number("max_lead", PG_INT64_MAX),
		.relation_size = RELATION_SIZE,
	};

	plan = controller_plan_run(controller, &walks, request);
	in_flight = plan.advice.length > 0 &&
				controller_note_advice(controller, &plan,
									   (Activity){has("input_before")},
									   (Activity){has("input")});
}

/* The latest run's block was obtained, after a wait of "us". */
static void
arrive(void)
{
	int64 wait_us = number("us", 0);

	controller_note_arrival(controller,
							(Arrival){
								.wait_us = wait_us,
								.age_us = plan.shows_latency ?
											  number("age_us", wait_us) :
											  0,
								.slept = has("slept"),
								.left_to_kernel = plan.left_to_kernel,
							});
}

/*
 * A scan keeps up to "depth" reads in flight until it has had "reads".  Each takes
 * "us", and the device finishes at most "quota" in a second.  With "nap_us", the
 * scan gets the CPU back only at multiples of that time.
 */
static void
serve(void)
{
	int64	 reads = number("reads", 0);
	int64	 depth = number("depth", 16);
	int64	 latency_us = number("us", 1100);
	int64	 spacing_us = 1000000 / number("quota", PG_INT64_MAX);
	int64	 nap_us = number("nap_us", 1);
	int64	 began_us = now_us;
	int64	 started = 0, limited = 0, last_due_us = 0;
	Arrival *arrivals = palloc0_array(Arrival, reads);

	for (int64 next = 0; next < reads; next++)
	{
		Arrival *arrival = &arrivals[next];

		while (started < reads && started - next < depth &&
			   (started == next ||
				congestion_admits_read(&device.congestion, now_us)))
		{
			last_due_us = Max(now_us + latency_us, last_due_us + spacing_us);
			arrivals[started++] = (Arrival){
				.read = congestion_note_start(&device.congestion, now_us),
				.advised_us = now_us,
				.now_us = (last_due_us + nap_us - 1) / nap_us * nap_us,
			};
		}
		arrival->wait_us = Max(arrival->now_us - now_us, 0);
		arrival->slept = arrival->wait_us > 0;
		arrival->now_us = now_us += arrival->wait_us;
		congestion_note_finish(&device.congestion, arrival->read);
		controller_note_arrival(controller, *arrival);
		limited += congestion_limit(&device.congestion) > 0;
	}
	served_per_second = reads * 1000000 / Max(now_us - began_us, 1);
	limited_percent = limited * 100 / Max(reads, 1);
	pfree(arrivals);
}

/* Some reader or other would like to start a read, "us" later. */
static void
offer_read(void)
{
	now_us += number("us", 0);
	in_flight = congestion_admits_read(&device.congestion, now_us);
	if (in_flight)
		congestion_note_start(&device.congestion, now_us);
}

static void
play(int64 repetition)
{
	if (has("scan"))
		begin_scan();
	else if (has("miss"))
		miss();
	else if (has("expect_misses"))
		controller_expect_misses(controller);
	else if (has("rescan"))
		controller_note_rescan(controller);
	else if (has("run"))
		run(repetition);
	else if (has("arrive"))
		arrive();
	else if (has("serve"))
		serve();
	else if (has("offer_read"))
		offer_read();
	else if (has("new_device"))
		device = (Device){.kernel_readahead = number("readahead", 0)};
	else if (has("tablespace"))
		controller_use_device(controller, &device, number("depth", 16));
	else if (has("shared_block_used"))
		share_note_use(&share, 1, now_us += number("us", 0),
					   controller_latency_us(controller));
	else if (has("saving"))
		cpu_budget_note_saving(&budget, number("us", 0));
	else if (has("unaided_wait"))
		cpu_budget_note_wait(&budget, number("us", 0));
	else if (has("compute"))
		cpu_budget_spend(&budget, number("us", 0), 1000);
	else if (has("block_started"))
		allowance.unused++;
	else if (has("block_used"))
		allowance.unused--, allowance.used++;
	else if (has("block_read_on_demand"))
		allowance.read_on_demand++;
	else
	{
		printf("Bail out! no known event in \"%s\"\n", words);
		exit(1);
	}
}

static const char *
describe_plan(void)
{
	if (plan.advice.length > 0)
		return psprintf("advise:%u+%d%s", plan.advice.first, plan.advice.length,
						plan.streamed ? ",stream" : "");
	if (plan.streamed)
		return "stream";
	return plan.advised		   ? "swept" :
		   plan.left_to_kernel ? "kernel" :
								 "on_demand";
}

/* All that a trace may test, as words. */
static char *
describe_state(void)
{
	const char *const modes[] = {"on_demand", "offloaded", "advised",
								 "direct_io", "forced"};

	return psprintf(" mode=%s start_delay_us=%lld checks=%lld plan=%s"
					" sequential=%d in_flight=%d trusts_kernel=%d"
					" latency_us=%lld saved_us=%lld allowed=%lld"
					" limit=%d per_second=%lld limited_percent=%lld"
					" share=%d budget_us=%lld ",
					modes[controller_mode(controller)],
					(long long) start_delay_us, (long long) checks,
					describe_plan(), plan.sequential, in_flight,
					controller_trusts_kernel(controller),
					(long long) controller_latency_us(controller),
					(long long) controller_saved_us(controller),
					(long long) allowance_left(&allowance),
					congestion_limit(&device.congestion),
					(long long) served_per_second, (long long) limited_percent,
					share_blocks(&share),
					(long long) cpu_budget_steps(&budget, 1000));
}

static void
check(char *expected, int test, int line)
{
	const char *state = describe_state();
	bool		ok = true;

	for (char *word = strtok(pstrdup(expected), " "); word;
		 word = strtok(NULL, " "))
		ok &= strstr(state, psprintf(" %s ", word)) != NULL;
	printf("%s %d - line %d\n", ok ? "ok" : "not ok", test, line);
	if (!ok)
		fprintf(stderr, "#   Failed test at line %d:%s=>%s\n#   got:%s\n", line,
				words, expected, state);
}

int
main(int argc, char **argv)
{
	FILE *trace = argc == 2 ? fopen(argv[1], "r") : NULL;
	char  text[sizeof(words) - 2];
	int	  tests = 0;

	if (trace == NULL)
	{
		fprintf(stderr, "usage: replay FILE, which must be readable\n");
		return 2;
	}

	begin_scan();
	for (int line = 1; fgets(text, sizeof(text), trace); line++)
	{
		char *expected;

		text[strcspn(text, "#\n")] = '\0';
		if (text[0] == '\0')
			continue;
		if ((expected = strstr(text, "=>")) != NULL)
			*expected = '\0';

		snprintf(words, sizeof(words), " %s ", text);
		for (int64 i = 0; i < Max(atoll(text), 1); i++)
			play(i);
		if (expected)
			check(expected + 2, ++tests, line);
	}
	fclose(trace);
	printf("1..%d\n", tests);
	return 0;
}
