/*
 * read_policy.c
 *	  Tells a source of look-ahead whether its blocks come from a device.
 *
 * The controller decides.  This file gives it what it may not fetch itself: the
 * settings, the clock, the process's counters, and the backend's memory of each
 * tablespace.
 */
#include "postgres.h"

#include "common/relpath.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/spccache.h"

#include "core/hint_guard.h"
#include "reader/cache_forecast.h"
#include "reader/observe.h"
#include "reader/read_policy.h"
#include "reader/worker_batch.h"
#include "settings.h"

typedef struct Tablespace
{
	Oid	   oid;
	Device device;
	int	   depth; /* when a policy or a reader was last created for it */
	int64  finished_through_us; /* see read_policy_finished_through_us() */
	uint64 era;
	struct Tablespace *next;
} Tablespace;

struct ReadPolicy
{
	Controller *controller;
	Tablespace *tablespace;	 /* that the controller has been told of */
	bool		has_started; /* are misses passed on to the controller? */
	int64		start_at_us; /* 0 until the first miss */

	/* As of the last look. */
	ProcessUsage usage;
	int64		 checked_at_us;
};

/* Those that this backend has read from, which are few. */
static Tablespace *tablespaces;

static inline Oid
tablespace_oid(Relation relation)
{
	return relation ? relation->rd_locator.spcOid : MyDatabaseTableSpace;
}

static Tablespace *
find_tablespace(Oid oid)
{
	Tablespace *tablespace = tablespaces;

	while (tablespace && tablespace->oid != oid)
		tablespace = tablespace->next;
	if (tablespace == NULL)
	{
		tablespace = MemoryContextAlloc(TopMemoryContext, sizeof(Tablespace));
		*tablespace = (Tablespace){.oid = oid, .next = tablespaces};
		tablespaces = tablespace;
	}
	if (observations_start_anew(&tablespace->era))
		tablespace->device = (Device){0};
	return tablespace;
}

/* A join's relations may be on different devices. */
static inline void
turn_to(ReadPolicy *policy, Relation relation)
{
	if (likely(policy->tablespace->oid == tablespace_oid(relation)))
		return;
	policy->tablespace = find_tablespace(tablespace_oid(relation));
	controller_use_device(policy->controller, &policy->tablespace->device,
						  policy->tablespace->depth);
}

/* How many reads may be in flight; the relation may be NULL.  With 0, none is early. */
int
read_depth(Relation relation)
{
	return get_tablespace_io_concurrency(tablespace_oid(relation));
}

/*
 * The relation may be NULL, for the database's own tablespace.  This makes no
 * system call, and it is early enough to call it at the first miss.
 */
ReadPolicy *
read_policy_create(Relation relation)
{
	ReadPolicy		  *policy = palloc0_object(ReadPolicy);
	ControllerSettings settings = {
		.depth = read_depth(relation),
		.combine_limit = io_combine_limit,
		.direct_io = (io_direct_flags & IO_DIRECT_DATA) != 0,
		.force_lookahead = prefetch_scan_force_lookahead,
		.force_offload = prefetch_scan_force_offload,
	};

	policy->tablespace = find_tablespace(tablespace_oid(relation));
	policy->tablespace->depth = settings.depth;
	policy->controller = controller_create(&policy->tablespace->device,
										   settings);
	policy->usage = process_usage_before_recent_reads();
	return policy;
}

/*
 * The policy is going to serve a reader of this relation.  Returns the depth,
 * which is looked up now because later calls come where no catalog may be read.
 */
int
read_policy_add_relation(ReadPolicy *policy, Relation relation)
{
	int depth = read_depth(relation);

	policy->tablespace = find_tablespace(tablespace_oid(relation));
	policy->tablespace->depth = depth;
	controller_use_device(policy->controller, &policy->tablespace->device,
						  depth);
	return depth;
}

static Activity
activity_since_last_look(ReadPolicy *policy)
{
	ProcessUsage before = policy->usage;

	policy->usage = process_usage_now();
	return (Activity){policy->usage.input != before.input,
					  policy->usage.sleeps - before.sleeps};
}

/*
 * Would a policy ignore a miss at this moment?  Most short statements have some
 * that the kernel's cache answers, and need not create one for that.
 */
bool
read_policy_can_wait(void)
{
	return statement_age_us() < SLOW_READ_US &&
		   !prefetch_scan_force_lookahead && !prefetch_scan_force_offload;
}

static bool
is_time_to_start(ReadPolicy *policy)
{
	int64 now_us = clock_us();

	if (policy->start_at_us == 0)
		policy->start_at_us = now_us +
							  controller_start_delay_us(policy->controller,
														statement_age_us());
	return now_us >= policy->start_at_us;
}

/* The query needed a block that shared buffers did not have. */
void
read_policy_note_miss(ReadPolicy *policy)
{
	Activity activity;
	int64	 now_us;

	policy->has_started = policy->has_started || is_time_to_start(policy);
	if (!policy->has_started || !controller_note_miss(policy->controller))
		return;

	now_us = clock_us();
	activity = activity_since_last_look(policy);
	activity.elapsed_us = now_us - policy->checked_at_us;
	policy->checked_at_us = now_us;
	if (controller_note_activity(policy->controller, activity))
		controller_note_spare_cpu(policy->controller,
								  worker_batch_limit() > 0 &&
									  machine_has_idle_cpu());
}

/*
 * For work that is a single call, where no first miss can start the look-ahead.
 * Returns whether to look ahead.
 */
bool
read_policy_expect_misses(ReadPolicy *policy, Relation relation)
{
	if (read_policy_looks_ahead(policy))
		return true;
	read_policy_add_relation(policy, relation);
	if (cache_forecast_is_cold(relation, &policy->tablespace->device))
		controller_expect_misses(policy->controller);
	return read_policy_looks_ahead(policy);
}

/* The caller knows from earlier statements that its blocks are not cached. */
void
read_policy_assume_misses(ReadPolicy *policy)
{
	policy->has_started = true;
	controller_expect_misses(policy->controller);
}

bool
read_policy_looks_ahead(const ReadPolicy *policy)
{
	return controller_mode(policy->controller) != READ_ON_DEMAND;
}

/*
 * How long stock would have waited for the blocks whose reads were started early
 * and went to the device.  A read counts from the moment that it starts.
 */
int64
read_policy_saved_us(const ReadPolicy *policy)
{
	return controller_saved_us(policy->controller);
}

/* What a read on demand takes. */
int64
read_policy_latency_us(const ReadPolicy *policy)
{
	return controller_latency_us(policy->controller);
}

/* What a miss is worth, for patience_note_miss(). */
int64
read_policy_hints_per_read(const ReadPolicy *policy)
{
	return controller_hints_per_read(policy->controller);
}

void
read_policy_allow_offload(ReadPolicy *policy)
{
	controller_allow_offload(policy->controller);
}

void
read_policy_note_rescan(ReadPolicy *policy)
{
	controller_note_rescan(policy->controller);
}

ReadMode
read_policy_mode(const ReadPolicy *policy)
{
	return controller_mode(policy->controller);
}

bool
read_policy_advises(const ReadPolicy *policy)
{
	return controller_advises(policy->controller);
}

bool
read_policy_trusts_kernel(ReadPolicy *policy, Relation relation)
{
	turn_to(policy, relation);
	return controller_trusts_kernel(policy->controller);
}

RunPlan
read_policy_plan_run(ReadPolicy *policy, Relation relation, WalkDetector *walks,
					 RunRequest request)
{
	Device *device;
	RunPlan plan;

	turn_to(policy, relation);
	device = &policy->tablespace->device;
	plan = controller_plan_run(policy->controller, walks, request);

	/* Most backends never see a walk, and need not ask. */
	if (plan.sequential && device->kernel_readahead == 0)
	{
		char *directory = GetDatabasePath(relation->rd_locator.dbOid,
										  relation->rd_locator.spcOid);

		device->kernel_readahead = observed_kernel_readahead(directory);
		pfree(directory);
	}
	return plan;
}

/* Gives a plan's advice.  Returns whether that may have put a read in flight. */
bool
read_policy_advise(ReadPolicy *policy, Relation relation, const RunPlan *plan)
{
	Activity before = activity_since_last_look(policy);

	advise_for_hint(relation, plan->advice.first, plan->advice.length);
	return controller_note_advice(policy->controller, plan, before,
								  activity_since_last_look(policy));
}

/* Fills in whether the process slept, which is worth asking only after a wait. */
void
read_policy_note_arrival(ReadPolicy *policy, Relation relation, Arrival arrival)
{
	turn_to(policy, relation);
	arrival.slept = arrival.wait_us >= QUICK_READ_US &&
					activity_since_last_look(policy).sleeps > 0;
	controller_note_arrival(policy->controller, arrival);
}

/* Has the device room for an early read, beside those of all the backend's readers? */
bool
read_policy_admits_read(ReadPolicy *policy, Relation relation)
{
	Congestion *congestion;

	turn_to(policy, relation);
	congestion = &policy->tablespace->device.congestion;
	return congestion_limit(congestion) == 0 ||
		   congestion_admits_read(congestion, clock_us());
}

/* Advice has put a read in flight. */
ReadNumber
read_policy_note_started(ReadPolicy *policy, Relation relation, int64 now_us)
{
	turn_to(policy, relation);
	return congestion_note_start(&policy->tablespace->device.congestion,
								 now_us);
}

/* A read from the device, which began at that clock_us(), has delivered its block. */
void
read_policy_note_finished(ReadPolicy *policy, Relation relation,
						  ReadNumber read, int64 started_us)
{
	turn_to(policy, relation);
	congestion_note_finish(&policy->tablespace->device.congestion, read);
	policy->tablespace->finished_through_us =
		Max(policy->tablespace->finished_through_us, started_us);
}

/*
 * A device serves reads about in order.  So those that this backend began before
 * the time returned are over, even if their blocks have not been asked for yet.
 */
int64
read_policy_finished_through_us(ReadPolicy *policy, Relation relation)
{
	turn_to(policy, relation);
	return policy->tablespace->finished_through_us;
}
