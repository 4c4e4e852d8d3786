/*
 * early_rows.c
 *	  Which nodes may be asked for a row before their parent asks.
 *
 * Only two kinds are, since their rows cannot be peeked at:
 *
 * - A sort.  By its first row it has finished its work, and it evaluates nothing.
 * - The input of an INSERT, if it draws uuids or expands a set.  Its rows are
 *	 certain to be needed, and all that it evaluates is on the list in listed.c.
 *
 * Each call has to be short, or the rows that are held, and any error that they
 * lead to, would come late.  So no filter or join is allowed in the input.  Nor
 * is nextval(): a statement that fails would have drawn more values than stock.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/heap_scans.h"
#include "core/node_state.h"
#include "listed.h"
#include "query/query_state.h"
#include "rows/early_rows.h"

static bool
only_passes_columns_on(const Plan *plan)
{
	foreach_node(TargetEntry, entry, plan->targetlist)
	{
		if (!IsA(entry->expr, Const) &&
			!(IsA(entry->expr, Var) && ((Var *) entry->expr)->varattno > 0))
			return false;
	}
	return plan->qual == NIL;
}

/* A Gather Merge has no row to give until all of its sorts have finished. */
bool
has_finished_its_work(const PlanState *node)
{
	if (IsA(node, SortState))
		return !sort_may_go_back((const SortState *) node);
	return IsA(node, GatherMergeState) &&
		   IsA(outerPlanState(node), SortState) &&
		   only_passes_columns_on(node->plan);
}

/* Runs on disk, and the rows of several processes, are merged as they are asked for. */
static bool
comparisons_are_listed(const PlanState *node)
{
	const Sort *sort = (Sort *) (IsA(node, SortState) ? node->plan :
														outerPlan(node->plan));

	for (int i = 0; i < sort->numCols; i++)
	{
		Node *key = list_nth(sort->plan.targetlist, sort->sortColIdx[i] - 1);

		if (!support_function_is_listed(
				get_opcode(sort->sortOperators[i]),
				exprType((Node *) ((TargetEntry *) key)->expr)))
			return false;
	}
	return true;
}

/* These can change from row to row, or run part of the plan. */
static bool
reads_executor_state(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0;
	if (IsA(node, SubPlan) ||
		(IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN))
		return true;
	return expression_tree_walker(node, reads_executor_state, unused);
}

static int
traits_of(void *expression)
{
	return reads_executor_state(expression, NULL) ?
			   IS_UNLISTED :
			   expression_traits(expression);
}

/* The node below one that only works on each row in turn, or NULL. */
static PlanState *
input_of(const PlanState *node)
{
	if (IsA(node, SubqueryScanState))
		return ((const SubqueryScanState *) node)->subplan;
	return IsA(node, ResultState) ? outerPlanState(node) : NULL;
}

/* Of all that runs for each of the node's rows after the first. */
static int
traits_of_rows(const PlanState *node)
{
	const Plan *plan = node->plan;
	int			traits = plan->qual ? IS_UNLISTED : traits_of(plan->targetlist);

	check_stack_depth();
	if (input_of(node))
		return traits | traits_of_rows(input_of(node));
	if (has_finished_its_work(node))
		return comparisons_are_listed(node) ? 0 : IS_UNLISTED;

	switch (nodeTag(node))
	{
		case T_ValuesScanState:
			return traits |
				   traits_of(((const ValuesScan *) plan)->values_lists);
		case T_ProjectSetState:
			return IsA(outerPlan(plan), Result) &&
						   outerPlan(outerPlan(plan)) == NULL ?
					   traits :
					   IS_UNLISTED;
		case T_SeqScanState:
			return ((const ScanState *) node)->ss_currentRelation->rd_tableam ==
						   GetHeapamTableAmRoutine() ?
					   traits :
					   IS_UNLISTED;
		case T_FunctionScanState:
		case T_NamedTuplestoreScanState:
			return traits;
		default:
			return IS_UNLISTED;
	}
}

/* Could anything that runs between two rows change a setting? */
static bool
may_change_settings(const ModifyTableState *write)
{
	const ModifyTable *plan = (ModifyTable *) write->ps.plan;
	Relation		   table = write->rootResultRelInfo->ri_RelationDesc;
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	List *expressions = list_make3(plan->returningLists, plan->onConflictSet,
								   plan->onConflictWhere);

	if (table->rd_rel->relkind != RELKIND_RELATION ||
		plan->withCheckOptionLists != NIL ||
		query_state_of(write->ps.state)->root != &write->ps)
		return true;

	for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];

		if (trigger->tgqual || (TRIGGER_FOR_ROW(trigger->tgtype) &&
								!TRIGGER_FOR_AFTER(trigger->tgtype)))
			return true;
	}
	for (int i = 0; constraints && i < constraints->num_check; i++)
		expressions = lappend(expressions,
							  stringToNode(constraints->check[i].ccbin));
	return (traits_of(expressions) & IS_UNLISTED) != 0;
}

bool
rows_may_be_held(PlanState *node)
{
	const QueryState	   *query = query_state_of(node->state);
	const ModifyTableState *write;
	int						traits = traits_of_rows(node);

	if (traits & IS_UNLISTED)
		return false;
	if (has_finished_its_work(node))
		return true;

	/* The caller may stop before the last row, as PL/pgSQL's INTO does. */
	write = (ModifyTableState *) query_node_parent(node);
	if (write == NULL || !IsA(write, ModifyTableState) ||
		write->operation != CMD_INSERT || query->rows_requested > 0)
		return false;
	return (traits & (DRAWS_UUID | RETURNS_SET)) &&
		   !((traits & READS_SETTINGS) && may_change_settings(write));
}

bool
next_row_is_at_hand(const PlanState *node, int64 rows_returned)
{
	while (input_of(node))
		node = input_of(node);

	if (has_finished_its_work(node))
		return rows_returned < sorted_rows_bound(node);
	return !IsA(node, SeqScanState) ||
		   seq_scan_has_row_at_hand((const ScanState *) node);
}
