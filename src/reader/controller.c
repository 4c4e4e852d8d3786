/*
 * controller.c
 *	  Decides, from what a scan observes, how its missing blocks are read.
 *
 *			   wins a timed trial			  misses reach the device
 *	OFFLOADED <------------------ ON_DEMAND --------------------------> ADVISED
 *			  ------------------>			<--------------------------
 *					loses it					patience runs out
 *
 * A block that shared buffers lack is in the kernel's cache or on the device.
 * Advice hides the device's latency, but only costs time if the kernel has the
 * block.  The process's input counter raises the suspicion, and buys a short
 * trial of advice.  Only proof prolongs that: advice that itself moves the
 * counter, or a wait in which the process slept.
 *
 * There is no clock and no system call here, so the same observations always
 * lead to the same decisions.  read_policy.c makes the observations; the files
 * in test/traces replay some.  docs/internals/reader.md has a worked example.
 */
#include "postgres.h"

#include "reader/controller.h"
#include "reader/distance.h"
#include "reader/offload_trial.h"

struct Controller
{
	ControllerSettings settings;
	Device			  *device;
	ReadMode		   mode;
	bool has_depth; /* does any of its devices allow an early read? */

	/* While reading on demand. */
	int64		 misses;
	int64		 last_check; /* "misses" at the last look at the activity */
	int64		 next_check;
	bool		 may_offload;
	OffloadTrial offload;

	/* While advising. */
	bool	 has_advised;
	Patience patience;		   /* for blocks that turn out to be cached */
	bool	 device_proven;	   /* since advice last began */
	bool	 device_busy;	   /* did the latest advice start a read? */
	int64	 kernel_lag_us;	   /* see controller_trusts_kernel() */
	int64	 long_walk_lag_us; /* see kernel_wins_long_walks() */

	int64 saved_us;
};

Controller *
controller_create(Device *device, ControllerSettings settings)
{
	Controller *controller = palloc0_object(Controller);

	Assert(settings.depth >= 0 && settings.combine_limit > 0);
	controller->settings = settings;
	controller->device = device;
	controller->has_depth = settings.depth > 0;
	controller->mode = settings.force_lookahead ? READ_FORCED : READ_ON_DEMAND;

	device_expire_samples(device);
	return controller;
}

/* The observations that follow are of a relation on this device, with this depth. */
void
controller_use_device(Controller *controller, Device *device, int depth)
{
	Assert(depth >= 0);
	controller->device = device;
	controller->settings.depth = depth;
	controller->has_depth |= depth > 0;
}

/* The caller announces enough blocks for the I/O workers to take a share. */
void
controller_allow_offload(Controller *controller)
{
	controller->may_offload = true;
}

ReadMode
controller_mode(const Controller *controller)
{
	return controller->mode;
}

bool
controller_advises(const Controller *controller)
{
	return controller->mode == READ_ADVISED ||
		   (controller->mode == READ_FORCED && !controller->settings.direct_io);
}

/* What a read on demand takes.  Until one has been timed, this errs high. */
int64
controller_latency_us(const Controller *controller)
{
	return controller->device->latency_us > 0 ? controller->device->latency_us :
												SLOW_READ_US;
}

/*
 * For how long after the first miss should further ones be ignored?  Work that
 * ends within the time of one slow read would not repay setting look-ahead up.
 * That miss took the device's latency, unless the whole statement is younger.
 */
int64
controller_start_delay_us(const Controller *controller, int64 statement_age_us)
{
	int64 first_miss_us = Min(controller_latency_us(controller),
							  statement_age_us);

	if (controller->settings.force_offload)
		return 0;
	return Min(Max(SLOW_READ_US - first_miss_us, 0), SLOW_READ_US);
}

/* How many hints for cached blocks does one early read from the device pay for? */
int64
controller_hints_per_read(const Controller *controller)
{
	return Max(controller_latency_us(controller) / HINT_COST_US, 1);
}

/* How long stock would have waited for the blocks whose reads were started early. */
int64
controller_saved_us(const Controller *controller)
{
	return controller->saved_us;
}

static bool
reads_on_demand(const Controller *controller)
{
	return controller->mode == READ_ON_DEMAND ||
		   controller->mode == READ_OFFLOADED;
}

/* There is reason to think that blocks will have to come from the device. */
void
controller_expect_misses(Controller *controller)
{
	if (!reads_on_demand(controller) || !controller->has_depth)
		return;
	controller->mode = controller->settings.direct_io ? READ_DIRECT_IO :
														READ_ADVISED;
	controller->patience =
		(Patience){Min(controller_hints_per_read(controller), CHECK_INTERVAL)};
	controller->device_proven = false;
	controller->offload = (OffloadTrial){0};
}

/*
 * The scan needed a block that shared buffers did not have.  Returns whether
 * controller_note_activity() is due: after 1, 2, 4 ... misses, and then at a
 * fixed interval.
 */
bool
controller_note_miss(Controller *controller)
{
	if (!reads_on_demand(controller) || !controller->has_depth)
		return false;
	if (controller->settings.direct_io)
	{
		controller_expect_misses(controller);
		return false;
	}
	if (controller->may_offload && controller->settings.force_offload)
		controller->mode = READ_OFFLOADED;
	return ++controller->misses >= controller->next_check;
}

static bool
misses_reach_device(const Controller *controller, Activity activity,
					int64 misses)
{
	InputMeaning input = controller->device->input;
	bool		 had_input = activity.had_input && input != INPUT_MEANS_NOTHING;

	/* The first look goes back to before the scan, so its sleeps say nothing. */
	if (controller->last_check == 0)
		return had_input;

	/* Where the counter is no guide, most of the misses have to have slept. */
	if (!had_input)
		return input != INPUT_MEANS_DEVICE && misses > 1 &&
			   activity.sleeps > misses / 2;
	return activity.sleeps * controller_hints_per_read(controller) >= misses;
}

/* Returns whether controller_note_spare_cpu() is due. */
bool
controller_note_activity(Controller *controller, Activity activity)
{
	int64 misses = controller->misses - controller->last_check;

	Assert(reads_on_demand(controller) && misses > 0);
	if (misses_reach_device(controller, activity, misses))
		controller_expect_misses(controller);
	else if (controller->may_offload && !controller->settings.force_offload &&
			 controller->last_check > 0)
	{
		offload_trial_note_misses(&controller->offload,
								  &controller->device->offload_balance_us,
								  misses, activity.elapsed_us);
		if (controller->offload.state != OFFLOAD_RUNNING)
			controller->mode = READ_ON_DEMAND;
	}

	controller->last_check = controller->misses;
	controller->next_check = controller->misses +
							 Min(controller->misses, CHECK_INTERVAL);
	return controller->offload.state == OFFLOAD_WANTED;
}

/* Whether there are I/O workers, and a CPU for them to run on. */
void
controller_note_spare_cpu(Controller *controller, bool has_spare_cpu)
{
	Assert(controller->mode == READ_ON_DEMAND);
	offload_trial_begin(&controller->offload,
						&controller->device->offload_balance_us, has_spare_cpu);
	if (controller->offload.state == OFFLOAD_RUNNING)
		controller->mode = READ_OFFLOADED;
}

/* The I/O workers are no help to many short scans. */
void
controller_note_rescan(Controller *controller)
{
	if (controller->mode == READ_OFFLOADED)
		controller->mode = READ_ON_DEMAND;
	controller->offload = (OffloadTrial){0};
}

/*
 * Should any walk be left to the kernel?  Its read-ahead takes less CPU time than
 * advice, and wins unless we can keep more in flight and the scan would wait for
 * it.  The scan will on a slow device; elsewhere, the lag sums up its waits.
 */
static bool
kernel_wins_all_walks(const Controller *controller)
{
	const ControllerSettings *settings = &controller->settings;

	if (controller->mode != READ_ADVISED)
		return false;
	return settings->depth * settings->combine_limit <= KERNEL_READAHEAD ||
		   (controller->device->latency_us < SLOW_READ_US &&
			controller->kernel_lag_us < SLOW_READ_US);
}

/*
 * A kernel that is set to read far ahead wins on a slow device too, once its
 * window has opened: if it keeps as much in flight as we would, or as the scan
 * can use in the time of a read.  The setting is only a forecast.  The lag sums
 * up the waits beyond those of a default window, and shows if it was wrong.
 */
static bool
kernel_wins_long_walks(const Controller *controller)
{
	const ControllerSettings *settings = &controller->settings;
	int						  in_flight = controller->device->kernel_readahead;

	return controller->mode == READ_ADVISED && in_flight > KERNEL_READAHEAD &&
		   in_flight >= Min(settings->depth * settings->combine_limit,
							controller_hints_per_read(controller)) &&
		   controller->long_walk_lag_us <
			   KERNEL_RAMP_WAITS * controller_latency_us(controller);
}

static bool
kernel_wins_walk(const Controller *controller, WalkStep step)
{
	return kernel_wins_all_walks(controller) ||
		   (step.kernel_follows && step.needed > LONG_WALK &&
			kernel_wins_long_walks(controller));
}

/* May the runs that were left to the kernel stay with it? */
bool
controller_trusts_kernel(const Controller *controller)
{
	return kernel_wins_all_walks(controller) ||
		   kernel_wins_long_walks(controller);
}

/*
 * How far past its walk should a run's advice go?  Far enough to have more in
 * flight than the kernel would.  A caller that knows enough of its blocks gets
 * there by itself, unless gaps keep its reads small.
 */
static int64
sweep_lead(const Controller *controller, WalkStep step, RunRequest request)
{
	const ControllerSettings *settings = &controller->settings;
	bool reads_are_small = request.run.length * settings->depth <=
						   KERNEL_READAHEAD;

	if (kernel_wins_walk(controller, step))
		return 0;
	if (request.known_blocks >= KERNEL_READAHEAD)
		return step.kernel_follows && reads_are_small ? KERNEL_READAHEAD : 0;
	return Min(Min(step.likely_next, request.max_lead),
			   settings->depth * settings->combine_limit);
}

/* Decides how a run is read.  If there is advice, report it before the next run. */
RunPlan
controller_plan_run(Controller *controller, WalkDetector *walks,
					RunRequest request)
{
	WalkStep step = walk_follow(walks, request.run);
	RunPlan	 plan = {.sequential = step.ascends};

	if (reads_on_demand(controller))
		return (RunPlan){0};

	if (step.kernel_follows && !step.is_swept &&
		kernel_wins_walk(controller, step))
	{
		/* Further on, the kernel's reads are large and were begun early. */
		plan.shows_latency = step.needed - request.run.length < FREE_BLOCKS;
		plan.left_to_kernel = true;
		return plan;
	}

	plan.advised = controller_advises(controller);
	plan.streamed = controller->mode != READ_ADVISED;
	plan.shows_latency = !step.is_swept && controller->mode != READ_FORCED;
	plan.worth_us = request.run.length * controller_latency_us(controller);
	if (plan.advised && step.kernel_follows)
		plan.worth_us /= KERNEL_READAHEAD;
	if (plan.advised)
		plan.advice = walk_sweep(walks, request.run,
								 sweep_lead(controller, step, request),
								 controller->settings.combine_limit,
								 request.relation_size);

	/* A swept run shares the fate of the advice that covered it. */
	if (plan.streamed || (plan.advice.length == 0 && controller->device_busy))
		controller->saved_us += plan.worth_us;
	return plan;
}

static void
note_device_read(Controller *controller)
{
	controller->device->proven_reads++;
	controller->device_proven = true;
	patience_note_miss(&controller->patience,
					   controller_hints_per_read(controller));
}

static void
note_cached_read(Controller *controller)
{
	patience_note_hits(&controller->patience, 1);
	if (patience_remains(&controller->patience))
		return;
	controller->mode = READ_ON_DEMAND;
	controller->last_check = controller->misses;
	controller->next_check = controller->misses + CHECK_INTERVAL;
}

/*
 * The plan's advice has been given; "before" covers the reads that led up to it.
 * Returns whether it may have put a read in flight.
 */
bool
controller_note_advice(Controller *controller, const RunPlan *plan,
					   Activity before, Activity during)
{
	Device *device = controller->device;

	Assert(controller_advises(controller) && plan->advice.length > 0);
	if (controller->mode == READ_FORCED)
		return true;

	if (during.had_input)
	{
		device->scans_since_sample += !controller->has_advised;
		controller->has_advised = true;
		device->input = INPUT_MEANS_DEVICE;
		note_device_read(controller);
	}
	else
	{
		if (device->input == INPUT_UNTESTED && before.had_input &&
			before.sleeps == 0)
			device->input = INPUT_MEANS_NOTHING;
		note_cached_read(controller);
	}

	/* If advice leaves no trace in the counter, the latest waits have to tell. */
	controller->device_busy = during.had_input ||
							  (device->input != INPUT_MEANS_DEVICE &&
							   controller->device_proven);
	if (controller->device_busy)
		controller->saved_us += plan->worth_us;
	return during.had_input || device->input != INPUT_MEANS_DEVICE;
}

/* A lag that has reached its limit stays there, since the kernel gets no more runs. */
static void
note_kernel_wait(Controller *controller, int64 wait_us)
{
	int64 latency_us = controller_latency_us(controller);

	/* A wait counts for one read at most, lest an outlier decide. */
	wait_us = Min(wait_us, latency_us);
	if (controller->kernel_lag_us < SLOW_READ_US)
		controller->kernel_lag_us =
			Max(controller->kernel_lag_us + wait_us - QUICK_READ_US, 0);
	if (kernel_wins_long_walks(controller))
		controller->long_walk_lag_us = Max(controller->long_walk_lag_us +
											   wait_us -
											   latency_us / KERNEL_READAHEAD,
										   0);
}

void
controller_note_arrival(Controller *controller, Arrival arrival)
{
	bool waited = arrival.slept && arrival.wait_us >= QUICK_READ_US;

	/* A read that was mostly waited for cannot have queued behind many of ours. */
	if (waited && arrival.age_us > 0 && 2 * arrival.wait_us >= arrival.age_us)
		device_add_sample(controller->device, arrival.age_us);
	if (controller->mode != READ_ADVISED)
		return;

	if (arrival.left_to_kernel)
		note_kernel_wait(controller, waited ? arrival.wait_us : 0);
	if (waited && arrival.read > 0)
		congestion_note_wait(&controller->device->congestion, arrival.read,
							 arrival.now_us - arrival.advised_us,
							 arrival.now_us);

	if (waited)
		note_device_read(controller);
	else if (arrival.left_to_kernel)
		note_cached_read(controller);
}
