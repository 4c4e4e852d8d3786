/*
 * next_children.c
 *	  Makes the index searches of an Append's next children side by side.
 *
 * A scan that finds a row or two waits for a root, a leaf and a table page, and
 * has nothing to read ahead.  Its siblings do.  So the children are a source too,
 * whose "rows" are dry runs:
 *
 *	child	 0	 1	 2	 3	 4	 5	 6	 7	 8	...
 *	waits		|---- burst ----|	|---- burst ----|
 *
 * The checkpoints are at the children, since one call of the Append may run all of
 * them, and a sample will do.  Each is passed only the first time that its child
 * starts: later runs have a join or a subquery above them, with dry runs of its own.
 */
#include "postgres.h"

#include <math.h>

#include "access/parallel.h"

#include "keys/flow.h"
#include "query/appends.h"
#include "query/demand.h"
#include "query/index_plan.h"
#include "rows/checkpoint.h"
#include "rows/next_children.h"

/* One that shows the device to be slow, and two that can then share a wait. */
#define MIN_CHILDREN 3

typedef struct Children
{
	Source	   source;
	Checkpoint checkpoint;
	int		   starting; /* the child whose checkpoint is being passed, or -1 */
	int		   next;
	int		   first_seen;
	int		   rows; /* that each child is asked for */
} Children;

typedef struct Child
{
	Interceptor first_call;
	Children   *children;
	int			number;
} Child;

/* A parallel leader starts at the far end. */
static int64
position_of(const Children *children, int child)
{
	return children->source.node->plan->parallel_aware ?
			   append_child_count(children->source.node) - child :
			   child;
}

static int64
position(Forecast *self)
{
	const Children *children = (Children *) self;

	return children->starting < 0 ? NO_POSITION :
									position_of(children, children->starting);
}

static void
seek(Forecast *self)
{
	((Children *) self)->next = ((Children *) self)->starting;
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

/* The child's rows go no further: it is a source itself, once it runs. */
static bool
peek_at_child(Forecast *self, Peek *peek)
{
	Children  *children = (Children *) self;
	PlanState *child;
	DryRun	  *run;

	if (children->next < 0)
		return false;

	child = append_child(children->source.node, children->next);
	peek->position = position_of(children, children->next);
	children->next = append_position_after(children->source.node,
										   children->next);
	if (!may_search_an_index(child->plan))
		return true;

	run = dry_run_for_peek(peek, &children->source.origin);
	run->top = stage_of(child);
	dry_run_start(run, run->top, children->rows);
	probe_group_release(&run->group);
	return true;
}

/* Children that may not run are probed no further than they have run so far. */
static Reach
reach(Forecast *self, int64 passed)
{
	Children  *children = (Children *) self;
	PlanState *node = children->source.node;
	Demand	   demand = demand_on_node(node);
	int64	   started = abs(children->starting - children->first_seen);
	int64	   likely = started + 1;

	/* A child with more matches can keep the device busy by itself. */
	children->rows = demand.rows == ALL_ROWS ? EVERY_ROW : 1;
	children->source.origin.max_matches =
		2 * Max(read_depth(self->forecaster->account.deepest), 1);

	/* A MergeAppend starts with a row from each child, whatever is asked of it. */
	if (IsA(node, MergeAppendState) ||
		(demand.rows == ALL_ROWS && !may_exclude_chunks(node->plan)))
		return (Reach){ALL_ROWS, ALL_ROWS};

	if (demand.limit && demand.limit->position > 0)
	{
		double per_child = (double) demand.limit->position /
						   (double) Max(started, 1);

		likely = (int64) Min(likely,
							 ceil((double) limit_rows_left(demand.limit) /
								  per_child));
		children->rows =
			(int) Min(Min(ceil(per_child), limit_rows_left(demand.limit)),
					  EVERY_ROW - 1);
	}
	return (Reach){1, Max(likely, 1)};
}

static const ForecastOps children_ops = {position, seek, peek_at_child, reach};

static TupleTableSlot *
start_child(Interceptor *self)
{
	Children   *children = ((Child *) self)->children;
	Checkpoint *checkpoint = &children->checkpoint;

	intercept_withdraw(self);
	children->starting = ((Child *) self)->number;
	if (children->first_seen < 0)
		children->first_seen = children->starting;

	if (checkpoint_is_due(checkpoint) &&
		append_position_after(children->source.node, children->starting) >= 0)
		checkpoint_visit_source(checkpoint, &children->source,
								checkpoint_note_misses(checkpoint), false);
	return interceptor_call_inner(self);
}

void
next_children_attach(PlanState *node)
{
	int		  count = append_child_count(node);
	int		  searching = 0;
	Children *children;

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

	children = (Children *) source_create(sizeof(Children), node,
										  &children_ops);
	children->source.forecast.burst_interval = CHILDREN_PER_CHECK;
	children->starting = children->first_seen = -1;
	checkpoint_init(&children->checkpoint, node,
					checkpoint_hints_create(node, false));

	for (int i = 0; i < count; i++)
	{
		int	   number = node->plan->parallel_aware ? count - 1 - i : i;
		Child *child;

		if (!is_sampled_child(i) ||
			!may_search_an_index(append_child(node, number)->plan))
			continue;
		child = palloc_object(Child);
		*child = (Child){{LAYER_FIRST_CALL, start_child}, children, number};
		intercept(append_child(node, number), &child->first_call);
	}
}
