/*
 * subquery_keys.c
 *	  Join keys that are the results of subqueries, or of users' functions.
 *
 * In "JOIN c ON c.id = (SELECT max(id) FROM c WHERE post = p.id)" there are two
 * searches, one after the other.  join_keys.c probes for the subquery's.  As its
 * rows come out, we hold them again, run the subquery, and probe for the scan's.
 *
 * That is the only run of the subquery for the row: the result is kept, and the
 * scan is given it in place of its own evaluation.  So it is done only for rows
 * that are certain to be needed.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "query/index_plan.h"
#include "rows/key_source.h"
#include "rows/subquery_keys.h"
#include "scan/index_scan.h"
#include "tuning.h"

typedef struct SubqueryKeys SubqueryKeys;

/* Stands in for the expression of one of the scan's keys. */
typedef struct KeptKey
{
	ExprState	  stand_in;
	ExprState	 *expression;
	SubqueryKeys *owner;
	ScanKey		  probe_key;
	int16		  length;
	bool		  by_value;
} KeptKey;

struct SubqueryKeys
{
	KeySource	   base;
	NestLoopState *join;
	ProbeShape	   shape;
	KeptKey		  *keys;
	int			   key_count;

	const NullableDatum *current; /* for the join's outer row, or NULL */
};

static Datum
kept_value(ExprState *stand_in, ExprContext *context, bool *is_null)
{
	const KeptKey		*key = (KeptKey *) stand_in;
	const NullableDatum *values = key->owner->current;

	if (values == NULL)
		return ExecEvalExpr(key->expression, context, is_null);
	*is_null = values[key - key->owner->keys].isnull;
	return *is_null ? (Datum) 0 :
					  datumCopy(values[key - key->owner->keys].value,
								key->by_value, key->length);
}

static void
keep_keys(SubqueryKeys *keys, const ScanKeys *scan)
{
	keys->key_count = scan->runtime_key_count;
	keys->keys = palloc0_array(KeptKey, keys->key_count);
	for (int i = 0; i < keys->key_count; i++)
	{
		IndexRuntimeKeyInfo *runtime = &scan->runtime_keys[i];
		KeptKey				*key = &keys->keys[i];

		key->stand_in = (ExprState){.type = T_ExprState,
									.evalfunc = kept_value};
		key->expression = runtime->key_expr;
		key->owner = keys;
		key->probe_key = &keys->shape.keys[runtime->scan_key - scan->keys];
		get_typlenbyval(exprType((Node *) key->expression->expr), &key->length,
						&key->by_value);
		runtime->key_expr = &key->stand_in;
	}
}

/*
 * A subquery learns of its own arguments' changes as it is called.  Of any other
 * parameter's, it learns only when the scan is rescanned, which is too late.
 */
static bool
subqueries_are_self_contained(const PlanState *scan)
{
	foreach_node(SubPlanState, state, scan->subPlan)
	{
		const Bitmapset *params = state->planstate->plan->extParam;

		for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
		{
			if (!list_member_int(state->subplan->parParam, id))
				return false;
		}
	}
	return scan->initPlan == NIL;
}

static const char *
prepare(KeySource *source)
{
	SubqueryKeys *keys = (SubqueryKeys *) source;
	ScanState	 *inner = (ScanState *) innerPlanState(keys->join);
	ScanKeys	  scan = index_scan_keys(&inner->ps);
	const char	 *refusal = "the keys cannot safely be worked out early";
	IndexPlan	  plan;

	index_plan_describe(inner->ps.plan, &plan);
	foreach_ptr(Node, key, plan.keys)
	{
		if (!IsA(key, OpExpr))
			return refusal;
	}
	if (plan.ordering_keys != NIL ||
		!subqueries_are_self_contained(&inner->ps) ||
		!probe_is_possible(scan.index, inner->ss_currentRelation))
		return refusal;

	/* Above all, a row that is not needed must not be run for. */
	source->risk = risk_of_expression(inner->ps.state, (Node *) plan.keys);
	source->risk = Max(source->risk, RISK_OF_ERROR);
	source->params = inner->ps.plan->extParam;
	keys->shape = (ProbeShape){
		.heap = inner->ss_currentRelation,
		.index = scan.index,
		.keys = memcpy(palloc_array(ScanKeyData, scan.key_count), scan.keys,
					   sizeof(ScanKeyData) * scan.key_count),
		.key_count = scan.key_count,
		.direction = plan.direction,
		.index_only = plan.index_only,
	};
	keep_keys(keys, &scan);
	return NULL;
}

/* The join is between two outer rows, and sets them again for the next. */
static void
set_parameters(const NestLoopState *join, TupleTableSlot *outer_row)
{
	foreach_node(NestLoopParam, param,
				 ((NestLoop *) join->js.ps.plan)->nestParams)
	{
		ParamExecData *value =
			&join->js.ps.state->es_param_exec_vals[param->paramno];

		value->value = slot_getattr(outer_row, param->paramval->varattno,
									&value->isnull);
	}
}

static int64
probe_row(KeySource *source, const KeyRow *row)
{
	SubqueryKeys	*keys = (SubqueryKeys *) source;
	const JoinState *join = &keys->join->js;
	NullableDatum	*values = palloc0_array(NullableDatum, keys->key_count);

	Assert(row->is_certain);
	set_parameters(keys->join, row->slots->first);
	for (int i = 0; i < keys->key_count; i++)
	{
		KeptKey *key = &keys->keys[i];
		Datum	 value = ExecEvalExpr(key->expression, row->context,
									  &values[i].isnull);

		if (!values[i].isnull)
			values[i].value =
				key->length == -1 ?
					PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) :
					datumCopy(value, key->by_value, key->length);
		key->probe_key->sk_argument = values[i].value;
		key->probe_key->sk_flags = values[i].isnull ? SK_ISNULL : 0;
	}
	*row->note = values;

	if (source->targets == NULL)
		source->targets = probe_target_create(row->probes, &keys->shape);
	probe_begin(source->targets, row->group,
				join->single_match || join->jointype == JOIN_ANTI ?
					1 :
					MAX_KEYS_AHEAD);
	return 0;
}

static void
next_row(KeySource *source, const RowSlots *row)
{
	((SubqueryKeys *) source)->current = row ? row->note : NULL;
}

static const KeySourceOps subquery_key_ops = {true, prepare, probe_row,
											  next_row};

static bool
must_run_only_once(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return IsA(node, SubPlan) ||
		   (IsA(node, FuncExpr) &&
			function_may_be_observed(((FuncExpr *) node)->funcid)) ||
		   expression_tree_walker(node, must_run_only_once, NULL);
}

/* Call after the join's own keys have been attached. */
void
subquery_keys_attach(NestLoopState *join)
{
	PlanState	 *inner = innerPlanState(join);
	IndexPlan	  plan;
	SubqueryKeys *keys;

	if (!index_plan_describe(inner->plan, &plan) ||
		!must_run_only_once((Node *) plan.keys, NULL))
		return;
	keys = palloc0_object(SubqueryKeys);
	keys->base = (KeySource){&subquery_key_ops, HOLD_OUTPUT};
	keys->join = join;
	hold_rows(outerPlanState(join), &join->js.ps, &keys->base);
}
