/*
 * partition_keys.c
 *	  Makes the index searches of an Append's next children side by side.
 *
 * A scan that finds a row or two waits for a root, a leaf and a table page, and
 * has nothing to read ahead.  Its siblings do.  So when a child starts, and the
 * statement has had to wait for the device, a batch of children is probed:
 *
 *	child	 0		 1	 2	 3	 4	 5	 6	 7	 8	...
 *			waits	|---- batch ----|	|---- batch ----|
 *
 * A batch is finished and freed before its first child runs.  Nothing is left
 * under way for a rescan, an idle cursor or the end of the statement to clean up.
 *
 * We listen at the children, since one call of the Append may run all of them.
 * Until there is a miss, a sample of them will do.  Each is heard only the first
 * time that it starts: later runs have a join or a subquery above them, whose
 * keys are join_keys.c's.
 */
#include "postgres.h"

#include <limits.h>
#include <math.h>

#include "access/parallel.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/appends.h"
#include "query/demand.h"
#include "query/hints.h"
#include "reader/observe.h"
#include "rows/inner_probes.h"
#include "rows/partition_keys.h"
#include "rows/payoff.h"
#include "rows/speculation.h"
#include "settings.h"

/* One that shows the device to be slow, and two that can then share a wait. */
#define MIN_CHILDREN 3

typedef struct Child
{
	Interceptor			  first_call;
	struct PartitionKeys *keys;
	int					  position;
	bool				  is_dealt_with; /* started or probed */
	int					  speculated_pages;
} Child;

typedef struct PartitionKeys
{
	NodeHints	hints;
	ReadPolicy *policy; /* NULL until the first miss */
	Payoff		payoff;
	int64		reads_seen;

	/* The children that have run one after another, before the current one. */
	int	  streak;
	int64 reads_before_streak;

	/* The child that we will hear from next if that goes on, and how far on it is. */
	Child *expected;
	int	   distance;

	/* NULL for those that we do not listen to. */
	Child *children[FLEXIBLE_ARRAY_MEMBER];
} PartitionKeys;

typedef struct Batch
{
	PartitionKeys *keys;
	ProbeGroup	   group;
	KeyRow		   row;

	bool is_certain; /* that all of its children will start */
	int	 max_children;
	int	 matches; /* to read for each child */

	/* Those of the first child's search, which stock is about to evaluate. */
	List *safe_arguments;
} Batch;

static bool
pays(const PartitionKeys *keys)
{
	return prefetch_scan_force_lookahead ||
		   (read_policy_looks_ahead(keys->policy) &&
			payoff_is_good(&keys->payoff));
}

/* Never more than have run already, and under a LIMIT, what their rows foretell. */
static int
children_likely_needed(const PartitionKeys *keys, const LimitState *limit)
{
	double count = keys->streak + 1;

	if (limit && limit->position > 0)
		count = Min(count, ceil((double) limit_rows_left(limit) * keys->streak /
								limit->position));
	return (int) count;
}

static void
plan_batch(Batch *batch)
{
	const PartitionKeys *keys = batch->keys;
	PlanState			*node = keys->hints.node;
	Demand				 demand = demand_on_node(node);

	/* A child with more matches can keep the device busy by itself. */
	int64 matches = 2 * Max(read_depth(NULL), 1);

	batch->max_children = PG_INT32_MAX;
	if (IsA(node, MergeAppendState))
	{
		/* It starts with a row from each child, whatever is asked of it. */
		batch->is_certain = true;
		if (demand.rows != ALL_ROWS)
			matches = 1;
	}
	else if (demand.rows == ALL_ROWS && !may_exclude_chunks(node->plan))
		batch->is_certain = true;
	else
	{
		int64 reads = observed_reads() - keys->reads_before_streak;

		batch->max_children = children_likely_needed(keys, demand.limit);
		matches = Min(matches, reads / Max(keys->streak, 1));
		if (demand.limit)
			matches = Min(matches, limit_rows_left(demand.limit));
	}
	batch->matches = (int) Min(Max(matches, 1), MAX_KEYS_AHEAD - 1);
}

static EarlySearch *
only_search_of(const InnerSide *side)
{
	List *searches = side->step->searches;

	return side->step->is_certain && list_length(searches) == 1 ?
			   linitial(searches) :
			   NULL;
}

/*
 * Should keys that may raise an error be evaluated?  Siblings mostly search for
 * the same thing, such as "now() - interval '1 day'", and what does not fail for
 * the child that is starting does not fail for them.
 */
static bool
may_risk_error(const Batch *batch, const InnerSide *side, bool is_certain)
{
	const EarlySearch *search = only_search_of(side);

	/* There is no risk, and so no need to survey the statement. */
	if (search && !search->arguments.may_fail)
		return false;
	if (!is_certain && (search == NULL || search->comparisons_may_fail ||
						!equal(search->expressions, batch->safe_arguments)))
		return false;
	return !statement_has_effects(side->root->state);
}

/* Returns false if the statement's budget for speculation is used up. */
static bool
probe_child(Batch *batch, Child *child, bool is_first)
{
	PlanState	*node = child->first_call.node;
	Speculation *speculation = speculation_of(node->state);
	bool		 is_certain = is_first || batch->is_certain;
	InnerSide	*side;
	InnerRun	 run = {.target_memory = batch->group.memory,
						.row = &batch->row,
						.is_certain = true};

	/* That many searches at most, too, if the child is itself an Append. */
	batch->row.max_pages = Max(batch->matches, 2 * read_depth(NULL)) + 1;
	if (!is_certain)
		batch->row.max_pages = Min(batch->row.max_pages,
								   speculation_room(speculation).pages);
	if (batch->row.max_pages <= batch->matches)
		return false;

	child->is_dealt_with = true;
	run.side = side = inner_side_for_one_run(node, batch->matches);
	if (side->step == NULL)
		return true;
	if (is_first && only_search_of(side))
		batch->safe_arguments = only_search_of(side)->expressions;
	run.targets = palloc0_array(ProbeTarget *, side->target_count);
	run.may_fail = may_risk_error(batch, side, is_certain);
	inner_run_probe(&run);

	if (!is_certain)
	{
		child->speculated_pages = (int) run.pages;
		speculation_charge(speculation, (Work){run.pages});
	}
	return true;
}

static void
wait_for_a_read(Batch *batch)
{
	probe_set_wait(batch->row.probes);
	payoff_spend(&batch->keys->payoff, batch->keys->policy);
}

/* Each child has its own readers, and none sees what the others have in flight. */
static bool
keeps_device_busy(const Batch *batch)
{
	const Counters *all = &batch->keys->hints.counters;
	int64			in_flight = all->heap.requested - all->heap.used +
					  all->index.requested - all->index.used;

	return in_flight >= read_depth(NULL) ||
		   !probe_set_has_room(batch->row.probes);
}

/* Its readers have to fit in work_mem, and its pages to stay cached until their turn. */
static bool
has_room(const Batch *batch, int64 reads_before)
{
	return MemoryContextMemAllocated(batch->group.memory, false) <
			   (Size) work_mem * 1024 &&
		   observed_reads() - reads_before < MAX_KEYS_AHEAD;
}

static void
probe_children(Batch *batch, int first)
{
	PartitionKeys *keys = batch->keys;
	int64		   reads_before = observed_reads();
	int			   position = first;

	for (int count = 0; position >= 0 && count < batch->max_children; count++)
	{
		Child *child = keys->children[position];

		CHECK_FOR_INTERRUPTS();
		if (child && !child->is_dealt_with &&
			!probe_child(batch, child, position == first))
			break;
		payoff_spend(&keys->payoff, keys->policy);
		while (!probe_group_is_done(&batch->group) && keeps_device_busy(batch))
			wait_for_a_read(batch);

		/* The first few bear the cost of setting up, such as catalog lookups. */
		if ((count >= SAMPLE_SIZE && !pays(keys)) ||
			!has_room(batch, reads_before))
			break;
		position = append_position_after(keys->hints.node, position);
	}
	while (!probe_group_is_done(&batch->group))
		wait_for_a_read(batch);
}

static void
run_batch(PartitionKeys *keys, int first)
{
	EState		 *estate = keys->hints.node->state;
	Batch		  batch = {keys};
	MemoryContext memory;
	MemoryContext caller;

	plan_batch(&batch);
	if (batch.max_children < 2)
		return;
	payoff_lap(&keys->payoff);

	memory = AllocSetContextCreate(estate->es_query_cxt,
								   "prefetch_scan partitions",
								   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(memory);
	batch.row = (KeyRow){.context = CreateExprContext(estate),
						 .probes = probe_set_create(keys->policy,
													&keys->hints.counters),
						 .group = &batch.group};
	probe_group_init(batch.row.probes, &batch.group, memory);
	probe_children(&batch, first);

	probe_set_reset(batch.row.probes);
	FreeExprContext(batch.row.context, true);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	keys->hints.counters.lookahead_scans = keys->hints.counters.keys_probed > 0;
}

/* A quick look, which spares sequential scans and foreign tables our attention. */
static bool
may_search_an_index(const Plan *plan)
{
	IndexPlan index;

	while (plan && !index_plan_describe(plan, &index) &&
		   !IsA(plan, BitmapHeapScan) && !IsA(plan, MergeAppend) &&
		   !IsA(plan, Append))
		plan = IsA(plan, SubqueryScan) ?
				   ((const SubqueryScan *) plan)->subplan :
			   IsA(plan, ForeignScan) ? NULL :
										outerPlan(plan);
	return plan != NULL;
}

static TupleTableSlot *start_child(Interceptor *self);

static void
listen_to_child(PartitionKeys *keys, int position)
{
	PlanState *node = append_child(keys->hints.node, position);
	Child	  *child;

	if (keys->children[position] || !may_search_an_index(node->plan))
		return;
	child = keys->children[position] = palloc_object(Child);
	*child = (Child){{LAYER_OBSERVE, start_child}, keys, position};
	intercept(node, &child->first_call);
}

static pg_noinline void
consider_batch(PartitionKeys *keys, const Child *child, bool has_missed)
{
	PlanState	 *node = keys->hints.node;
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);

	if (keys->policy == NULL)
	{
		keys->policy = read_policy_create(NULL);
		for (int i = child->position; i >= 0;
			 i = append_position_after(node, i))
			listen_to_child(keys, i);
	}
	if (has_missed)
	{
		read_policy_note_miss(keys->policy);
		payoff_save_up(&keys->payoff, keys->policy);
	}
	if (pays(keys))
		run_batch(keys, child->position);
	MemoryContextSwitchTo(caller);
}

static void
expect_next_child(PartitionKeys *keys, int position)
{
	keys->expected = NULL;
	keys->distance = 0;
	while (keys->expected == NULL &&
		   (position = append_position_after(keys->hints.node, position)) >= 0)
	{
		keys->expected = keys->children[position];
		keys->distance++;
	}
}

static TupleTableSlot *
start_child(Interceptor *self)
{
	Child		  *child = (Child *) self;
	PartitionKeys *keys = child->keys;
	bool		   has_missed = observed_reads() != keys->reads_seen;

	intercept_withdraw(self);
	if (child->speculated_pages > 0)
		speculation_refund(speculation_of(self->node->state),
						   (Work){child->speculated_pages});

	keys->hints.counters.scans = 1;
	keys->streak = child == keys->expected ? keys->streak + keys->distance : 0;
	if (keys->streak == 0)
		keys->reads_before_streak = observed_reads();

	if (!child->is_dealt_with &&
		(has_missed || keys->policy || prefetch_scan_force_lookahead) &&
		append_position_after(keys->hints.node, child->position) >= 0)
		consider_batch(keys, child, has_missed);
	expect_next_child(keys, child->position);
	child->is_dealt_with = true;
	keys->reads_seen = observed_reads();
	return interceptor_call_inner(self);
}

static const HintMethods hint_methods = {false};

/* For any node of a starting statement. */
void
partition_keys_attach(PlanState *node)
{
	int			   count = append_child_count(node);
	int			   searching = 0;
	PartitionKeys *keys;

	/*
	 * The leader can keep the device busy for all.  A new process would also wait
	 * for each index's metapage before it could begin the probe.
	 */
	if (node->plan->parallel_aware && IsParallelWorker())
		return;
	for (int i = 0; i < count && searching < MIN_CHILDREN; i++)
		searching += may_search_an_index(append_child(node, i)->plan);
	if (searching < MIN_CHILDREN)
		return;

	keys = palloc0(offsetof(PartitionKeys, children) + sizeof(Child *) * count);
	keys->reads_seen = observed_reads();
	hints_register(&keys->hints, node, &hint_methods);
	for (int i = 0; i < count; i++)
	{
		if (is_sampled_child(i))
			listen_to_child(keys, i);
	}
}
