/*
 * plan_mark.c
 *	  Marks the plans that were made while prefetch_scan.enabled was on.
 *
 * A planner hook cannot just read the setting.  pg_hint_plan applies its Set()
 * hints around the next hook in the chain, so if it was loaded before us, they
 * are undone by the time the plan reaches ours.  We read the setting from
 * within the planner instead, where every hook's changes are in force.
 *
 * The mark is a dependency on a catalog cache that does not exist.  The planner
 * copies it into the PlannedStmt, and no invalidation ever matches it.
 */
#include "postgres.h"

#include "optimizer/planner.h"

#include "core/plan_mark.h"
#include "settings.h"

/* Real caches count from 0.  This spells "PS", in case others do the same. */
#define MARK_CACHE_ID (-0x5053)

static create_upper_paths_hook_type previous_hook;

static void
mark_plan(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
		  RelOptInfo *output, void *extra)
{
	if (previous_hook)
		previous_hook(root, stage, input, output, extra);

	/* Every planning reaches this point once. */
	if (stage == UPPERREL_FINAL && root->parent_root == NULL &&
		prefetch_scan_enabled)
	{
		PlanInvalItem *mark = makeNode(PlanInvalItem);

		mark->cacheId = MARK_CACHE_ID;
		root->glob->invalItems = lcons(mark, root->glob->invalItems);
	}
}

bool
plan_is_marked(const PlannedStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->invalItems)
	{
		if (lfirst_node(PlanInvalItem, cell)->cacheId == MARK_CACHE_ID)
			return true;
	}
	return false;
}

void
plan_mark_init(void)
{
	previous_hook = create_upper_paths_hook;
	create_upper_paths_hook = mark_plan;
}
