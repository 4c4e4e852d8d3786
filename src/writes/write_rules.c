/*
 * write_rules.c
 *	  Whether a write's input may run ahead of the rows that are written.
 *
 * Stock alternates between the input and the write.  Taking rows early changes
 * that order and no other, so it is safe if neither side can affect the other.
 * The input's snapshot hides the writes from it, and its errors are put off
 * until their turn.  That leaves what a snapshot does not cover: a trigger may
 * change a setting that the input reads, or call currval() or nextval().
 *
 * AFTER triggers, and with them foreign keys, run only after the last row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/nodeFuncs.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "query/query_state.h"
#include "query/risk.h"
#include "writes/write_rules.h"

static const char *const might_notice =
	"triggers or volatile functions could notice rows that are fetched early";

static bool
clashes(const WriteRules *rules, EState *estate, void *expression)
{
	Hazards hazards = hazards_of_expression(estate, expression);

	return hazards.risk == RISK_OF_EFFECTS ||
		   (hazards.traits & rules->clashing_traits) != 0;
}

/* Returns NULL, or why no row may be fetched while one for this table is held. */
const char *
write_rules_check_table(const WriteRules *rules, EState *estate, Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	List			  *conditions = NIL;

	if (!rules->is_sensitive)
		return NULL;
	if (triggers &&
		(triggers->trig_insert_before_row || triggers->trig_update_before_row ||
		 triggers->trig_delete_before_row))
		return might_notice;
	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		if (triggers->triggers[i].tgqual)
			conditions = lappend(conditions,
								 stringToNode(triggers->triggers[i].tgqual));
	}
	for (int i = 0; constraints && i < constraints->num_check; i++)
		conditions = lappend(conditions,
							 stringToNode(constraints->check[i].ccbin));
	return clashes(rules, estate, conditions) ? might_notice : NULL;
}

/* All that the statement itself evaluates as it writes a row. */
static List *
expressions_of(const ModifyTable *plan)
{
	List *expressions = list_make4(plan->returningLists, plan->onConflictSet,
								   plan->onConflictWhere,
								   plan->mergeJoinConditions);

	foreach_node(List, checks, plan->withCheckOptionLists)
	{
		foreach_node(WithCheckOption, check, checks)
			expressions = lappend(expressions, check->qual);
	}
	foreach_node(List, actions, plan->mergeActionLists)
	{
		foreach_node(MergeAction, action, actions)
			expressions = lappend(lappend(expressions, action->qual),
								  action->targetList);
	}
	return expressions;
}

static bool
reads_cte(PlanState *node, void *unused)
{
	return IsA(node, CteScanState) ||
		   planstate_tree_walker(node, reads_cte, unused);
}

/*
 * A node that has failed must never be called again.  While its error is kept,
 * only another reader of a CTE could do that: a subquery of the write, or the
 * query that takes the write's rows.
 */
static bool
may_share_cte(ModifyTableState *node)
{
	bool is_interleaved = ((ModifyTable *) node->ps.plan)->returningLists &&
						  query_state_of(node->ps.state)->root != &node->ps;

	return (is_interleaved || node->ps.subPlan) &&
		   reads_cte(outerPlanState(node), NULL);
}

static const char *
obstacle_in_input(ModifyTableState *node, Hazards input)
{
	if (input.risk == RISK_OF_EFFECTS || (input.traits & SEES_WRITES))
		return "the input has volatile functions, row locks, writes or unknown nodes";
	if (input.traits & RUNS_USER_CODE)
		return "the input calls functions that are neither built in nor leakproof";

	/* After a concurrent update, the input is evaluated again for that row. */
	if ((input.traits & DRAWS_VALUES) && node->operation != CMD_INSERT)
		return "a concurrent update would change the order of volatile calls";
	if ((input.traits & READS_TABLES) && IsolationIsSerializable())
		return "SERIALIZABLE rules out fetching rows early";
	if (input.risk != RISK_NONE && may_share_cte(node))
		return "the input reads a WITH query that may be read elsewhere too";
	return NULL;
}

static const char *
obstacle_in_statement(ModifyTableState *node, const WriteRules *rules)
{
	const ModifyTable *plan = (ModifyTable *) node->ps.plan;
	EState			  *estate = node->ps.state;
	const QueryState  *query = query_state_of(estate);

	if (!IsMVCCSnapshot(estate->es_snapshot))
		return "the snapshot is not an MVCC snapshot";
	if (plan->returningLists && query->root == &node->ps &&
		query->rows_requested > 0)
		return "the caller may stop before the last row";
	if (!rules->is_sensitive)
		return NULL;

	/* In a WITH, the rest of the query runs between its rows. */
	if ((plan->returningLists && query->root != &node->ps) ||
		clashes(rules, estate, expressions_of(plan)))
		return might_notice;
	return write_rules_check_table(rules, estate,
								   node->rootResultRelInfo->ri_RelationDesc);
}

/*
 * An uncorrelated subquery runs when the input or the write first needs its value.
 * It hangs on the ModifyTable, so the other rules see only a parameter.
 */
const char *
write_rules_check_init_plans(const ModifyTableState *node)
{
	return any_param_is_pending(node->ps.state, node->ps.plan->allParam) ?
			   "a subquery has yet to run" :
			   NULL;
}

/* Partitions and inheritance children remain to be checked as rows reach them. */
WriteRules
write_rules_for(ModifyTableState *node)
{
	Hazards	   input = hazards_of_output(outerPlanState(node));
	WriteRules rules = {
		.obstacle = obstacle_in_input(node, input),
		.is_sensitive = (input.traits & (DRAWS_VALUES | READS_SETTINGS)) != 0,
		.clashing_traits =
			input.traits & DRAWS_VALUES ? DRAWS_VALUES | RUNS_USER_CODE : 0,
	};

	if (rules.obstacle == NULL)
		rules.obstacle = obstacle_in_statement(node, &rules);
	return rules;
}
