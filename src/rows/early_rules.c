/*
 * early_rules.c
 *	  Whether a node's rows may be taken early at all, and which of them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "query/query_state.h"
#include "rows/early_rules.h"

/* Does ExecMarkPos() reach it?  That would mark the wrong row. */
static bool
may_be_marked(PlanState *node)
{
	PlanState *parent = query_node_parent(node);

	if (parent && IsA(parent, ResultState))
		return may_be_marked(parent);
	return parent && IsA(parent, MergeJoinState) &&
		   innerPlanState(parent) == node;
}

/* WHERE CURRENT OF looks through these nodes for a scan's latest row. */
static bool
shows_current_row(const PlanState *node)
{
	return IsA(node, ResultState) || IsA(node, LimitState) ||
		   IsA(node, SubqueryScanState) || IsA(node, AppendState);
}

/* Could a cursor be found on a row that is only held? */
static bool
hides_current_row(PlanState *node, const KeySource *source)
{
	if (IsA(node, SortState) || IsA(node, NestLoopState) || IsA(node, AggState))
		return false;

	/* A scan is made to show the row that it returned last. */
	if (source->point != HOLD_OUTPUT && !IsA(node, SubqueryScanState))
		return false;
	while ((node = query_node_parent(node)) != NULL)
	{
		if (!shows_current_row(node))
			return false;
	}
	return true;
}

/* The node would then go back from a row that is only held. */
static bool
may_go_backward(PlanState *node)
{
	if (!(node->state->es_top_eflags & EXEC_FLAG_BACKWARD))
		return false;
	while ((node = query_node_parent(node)) != NULL)
	{
		if (!shows_current_row(node) && !IsA(node, LockRowsState))
			return false;
	}
	return true;
}

static Risk
risk_of_taking(PlanState *node, const KeySource *source)
{
	Risk conditions;

	if (source->point == HOLD_OUTPUT)
		return risk_of_output(node);
	conditions = source->point == HOLD_AFTER_FILTER ?
					 risk_of_expression(node->state,
										(Node *) node->plan->qual) :
					 risk_of_compiling((Node *) source->early_conditions);
	return Max(conditions, risk_of_unfiltered_rows(node));
}

static const char *
obstacle_to(PlanState *node, Risk risk)
{
	EState *estate = node->state;

	if (!IsMVCCSnapshot(estate->es_snapshot))
		return "the snapshot is not an MVCC snapshot";
	if (IsolationIsSerializable())
		return "SERIALIZABLE rules out fetching rows early";
	if (may_be_marked(node))
		return "a merge join may have to go back";
	if (risk == RISK_OF_EFFECTS)
		return "the input has volatile functions, row locks, writes or unknown nodes";
	if (risk == RISK_OF_ERROR && statement_has_effects(estate))
		return "the input may raise an error, and the statement has side effects";
	return NULL;
}

/* The source counts as it stands, prepared or not. */
EarlyRules
early_rules_for(PlanState *node, const KeySource *source)
{
	Risk	   risk = Max(risk_of_taking(node, source), source->risk);
	EarlyRules rules = {obstacle_to(node, risk)};

	if (risk == RISK_OF_ERROR)
		rules.only_certain = "rows that may not be needed could raise an error";
	else if (may_go_backward(node))
		rules.only_certain = "the cursor may go backward";
	else if (hides_current_row(node, source))
		rules.only_certain = "WHERE CURRENT OF has to find the latest row";

	/* The node's own InitPlans count in the risk of its output. */
	rules.params = bms_union(source->point == HOLD_OUTPUT ?
								 node->plan->extParam :
								 node->plan->allParam,
							 source->params);
	return rules;
}
