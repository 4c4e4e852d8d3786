/*
 * appends.c
 *	  The nodes that pass on the rows of a list of children, TimescaleDB's included.
 *
 * Another extension's node may count on the types of the nodes below it, so all
 * of those stay stock, unless the node is listed here.  These two have been
 * checked against TimescaleDB 2.19 to 2.29.  Each
 *
 * - returns every row of a child, in order, and asks for none before it is asked;
 * - runs its children only through core's functions, and lists them in custom_ps;
 * - accepts any kind of slot from them;
 * - looks at a child's plan only to find the chunk, and takes a CustomScan that
 *	 has a scanrelid for a scan of it.
 *
 * SkipScan writes into its child's scan keys, and the scans of compressed chunks
 * have planned theirs for themselves.  Neither may be added.
 */
#include "postgres.h"

#include "nodes/extensible.h"

#include "core/plan_tree.h"
#include "query/appends.h"

static bool
is_custom_scan_named(const Plan *plan, const char *name)
{
	return IsA(plan, CustomScan) &&
		   strcmp(((const CustomScan *) plan)->methods->CustomName, name) == 0;
}

bool
is_known_parent(const Plan *plan)
{
	return is_custom_scan_named(plan, "ChunkAppend") ||
		   is_custom_scan_named(plan, "ConstraintAwareAppend");
}

/*
 * Could it skip children because of the values of executor parameters?  Which
 * ones is private.  Chunks that are excluded at the start never become children.
 */
bool
may_exclude_chunks(const Plan *plan)
{
	return plan->allParam != NULL && is_custom_scan_named(plan, "ChunkAppend");
}

/* In a worker, a parallel ChunkAppend has none until it is about to run. */
int
append_child_count(const PlanState *node)
{
	if (IsA(node, AppendState))
		return ((const AppendState *) node)->as_nplans;
	if (IsA(node, MergeAppendState))
		return ((const MergeAppendState *) node)->ms_nplans;
	if (is_known_parent(node->plan))
		return list_length(((const CustomScanState *) node)->custom_ps);
	return 0;
}

PlanState *
append_child(const PlanState *node, int position)
{
	Assert(position >= 0 && position < append_child_count(node));
	if (IsA(node, AppendState))
		return ((const AppendState *) node)->appendplans[position];
	if (IsA(node, MergeAppendState))
		return ((const MergeAppendState *) node)->mergeplans[position];
	return list_nth(((const CustomScanState *) node)->custom_ps, position);
}

/* The child that a running node is to start after this one; negative if none. */
int
append_position_after(const PlanState *node, int position)
{
	if (IsA(node, AppendState) || IsA(node, MergeAppendState))
		return next_unpruned_child(node, position);
	return position + 1 < append_child_count(node) ? position + 1 : -1;
}
