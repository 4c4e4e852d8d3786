/*
 * join_keys.c
 *	  The keys that a row gives to a join's inner side, or to subqueries.
 *
 * Both get them through executor parameters.  For a row that is held, we set
 * those as stock will, begin the probes, and put the old values back.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "query/marks.h"
#include "rows/inner_probes.h"
#include "rows/join_keys.h"
#include "rows/subqueries.h"
#include "rows/subquery_keys.h"

/* An inner side, and how a row sets its parameters. */
typedef struct Lookup
{
	InnerSide		*side;
	bool			 is_certain; /* for every row that is needed */
	List			*param_ids;
	List			*values; /* ExprStates */
	EarlyExpressions early;
	List			*nested; /* lookups that need those parameters */
	int				 first_target;
} Lookup;

typedef struct JoinKeys
{
	KeySource	   base;
	PlanState	  *host;
	NestLoopState *join;	   /* or NULL */
	List		  *subqueries; /* SubqueryUses */

	List *lookups;
	List *histories;
	int	  target_count;
	bool
		may_fail; /* the statement does nothing that an early error would undo */
} JoinKeys;

static List *add_subquery(JoinKeys *keys, List *lookups, const SubPlan *subplan,
						  bool is_certain, const Bitmapset *available);

static List *
add_lookup(JoinKeys *keys, List *lookups, Lookup lookup, List *values,
		   const Bitmapset *available)
{
	if (!early_expressions_admit(&lookup.early, values, available))
		return lookups;
	foreach_node(SubPlan, subplan, lookup.side->subqueries)
		lookup.nested = add_subquery(keys, lookup.nested, subplan, false,
									 lookup.side->root->plan->extParam);
	if (lookup.side->step == NULL && lookup.nested == NIL)
		return lookups;

	lookup.values = ExecInitExprList(values, NULL);
	lookup.first_target = keys->target_count;
	keys->target_count += lookup.side->target_count;
	keys->histories = list_append_unique_ptr(keys->histories,
											 lookup.side->history);
	return lappend(lookups,
				   memcpy(palloc_object(Lookup), &lookup, sizeof(Lookup)));
}

static List *
add_subquery(JoinKeys *keys, List *lookups, const SubPlan *subplan,
			 bool is_certain, const Bitmapset *available)
{
	PlanState *root = list_nth(keys->host->state->es_subplanstates,
							   subplan->plan_id - 1);
	Lookup lookup = {inner_side_of(root, subplan->subLinkType == ARRAY_SUBLINK),
					 is_certain, subplan->parParam};

	return add_lookup(keys, lookups, lookup, subplan->args, available);
}

static void
add_join(JoinKeys *keys)
{
	const JoinState *join = &keys->join->js;
	Lookup			 lookup = {inner_side_of(innerPlanState(join),
											 !join->single_match &&
												 join->jointype != JOIN_ANTI),
							   true};
	List			*values = NIL;

	foreach_node(NestLoopParam, param, ((NestLoop *) join->ps.plan)->nestParams)
	{
		lookup.param_ids = lappend_int(lookup.param_ids, param->paramno);
		values = lappend(values, param->paramval);
	}
	keys->lookups = add_lookup(keys, keys->lookups, lookup, values, NULL);
}

static const char *
prepare(KeySource *source)
{
	JoinKeys *keys = (JoinKeys *) source;

	keys->may_fail = !statement_has_effects(keys->host->state);
	if (keys->join)
		add_join(keys);
	foreach_ptr(SubqueryUse, use, keys->subqueries)
		keys->lookups = add_subquery(keys, keys->lookups, use->subplan,
									 use->is_certain,
									 keys->host->plan->allParam);
	return keys->lookups ? NULL : "the keys cannot safely be worked out early";
}

static void
probe_lookups(JoinKeys *keys, List *lookups, InnerRun *run)
{
	EState		  *estate = keys->host->state;
	ParamExecData *params = estate->es_param_exec_vals;

	foreach_ptr(Lookup, lookup, lookups)
	{
		ParamExecData *saved;

		if (!early_expressions_are_ready(&lookup->early, estate,
										 run->may_fail && lookup->is_certain))
			continue;
		saved = palloc_array(ParamExecData, list_length(lookup->param_ids));
		foreach_int(id, lookup->param_ids)
		{
			int i = foreach_current_index(id);

			saved[i] = params[id];
			params[id].value = ExecEvalExpr(list_nth(lookup->values, i),
											run->row->context,
											&params[id].isnull);
		}

		run->side = lookup->side;
		run->targets = (ProbeTarget **) keys->base.targets +
					   lookup->first_target;
		run->is_certain = lookup->is_certain;
		inner_run_probe(run);
		probe_lookups(keys, lookup->nested, run);

		foreach_int(id, lookup->param_ids)
			params[id] = saved[foreach_current_index(id)];
	}
}

static int64
probe_row(KeySource *source, const KeyRow *row)
{
	JoinKeys *keys = (JoinKeys *) source;
	InnerRun  run = {.row = row,
					 .target_memory = source->target_memory,
					 .may_fail = keys->may_fail && row->is_certain};

	if (source->targets == NULL)
		source->targets =
			MemoryContextAllocZero(source->target_memory,
								   sizeof(ProbeTarget *) * keys->target_count);
	probe_lookups(keys, keys->lookups, &run);

	source->max_rows = run.max_rows;
	return run.pages;
}

static void
next_row(KeySource *source, const RowSlots *row)
{
	foreach_ptr(InnerHistory, history, ((JoinKeys *) source)->histories)
		inner_history_next_row(history, row != NULL);
}

static const KeySourceOps join_key_ops = {true, prepare, probe_row, next_row};

static JoinKeys *
make_keys(PlanState *host, HoldPoint point, List *subqueries)
{
	JoinKeys *keys = palloc0_object(JoinKeys);

	keys->base = (KeySource){&join_key_ops, point};
	keys->host = host;
	keys->subqueries = subqueries;
	foreach_ptr(SubqueryUse, use, subqueries)
		keys->base.alarm_nodes = lappend(keys->base.alarm_nodes,
										 list_nth(host->state->es_subplanstates,
												  use->subplan->plan_id - 1));
	return keys;
}

/* For any node of a starting statement. */
void
join_keys_attach(PlanState *node)
{
	NodeSubqueries found = {NIL};
	JoinKeys	  *keys;

	if (plan_has_mark(node->plan, MARK_SUBQUERIES))
		found = subqueries_of(node);

	if (plan_has_mark(node->plan, MARK_JOIN) || found.of_input != NIL)
	{
		keys = make_keys(node, HOLD_OUTPUT, found.of_input);
		if (plan_has_mark(node->plan, MARK_JOIN))
		{
			/* Only a Memoize makes a join quick enough for its watch to end. */
			keys->join = (NestLoopState *) node;
			if (IsA(innerPlanState(node), MemoizeState))
				keys->base.alarm_nodes =
					lappend(keys->base.alarm_nodes,
							outerPlanState(innerPlanState(node)));
		}
		hold_rows(outerPlanState(node), node, &keys->base);
		if (keys->join)
			subquery_keys_attach(keys->join);
	}
	if (found.of_own_rows != NIL)
	{
		keys = make_keys(node, found.point, found.of_own_rows);
		keys->base.early_conditions = found.early_conditions;
		keys->base.covers_join_filter = found.covers_join_filter;
		hold_rows(node, node, &keys->base);
	}
}
