/*
 * early_search.c
 *	  Works out the keys of a plan's index search before the scan runs.
 *
 * They come from the plan's own expressions, but go into private scan keys, so
 * the running scan sees nothing.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "executor/nodeIndexscan.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/rel.h"

#include "am/index_am.h"
#include "query/risk.h"
#include "rows/early_search.h"

static bool
collect_params(Node *node, Bitmapset **params)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*params = bms_add_member(*params, ((Param *) node)->paramid);
	return expression_tree_walker(node, collect_params, params);
}

/* "available" are the parameters that have their values before the scan starts. */
bool
early_expressions_admit(EarlyExpressions *early, List *expressions,
						const Bitmapset *available)
{
	Risk risk = risk_of_compiling((Node *) expressions);

	*early = (EarlyExpressions){risk != RISK_NONE};
	collect_params((Node *) expressions, &early->params);
	return risk != RISK_OF_EFFECTS && bms_is_subset(early->params, available);
}

/* may_fail says that stock is certain to evaluate them for the same values. */
bool
early_expressions_are_ready(const EarlyExpressions *early, const EState *estate,
							bool may_fail)
{
	return (may_fail || !early->may_fail) &&
		   !any_param_is_pending(estate, early->params);
}

/* The operators are not run, only the index's own support functions. */
static bool
collect_arguments(List *keys, List **arguments)
{
	foreach_ptr(Node, key, keys)
	{
		if (IsA(key, OpExpr))
			*arguments = lappend(*arguments, lsecond(((OpExpr *) key)->args));
		else if (IsA(key, ScalarArrayOpExpr))
			*arguments = lappend(*arguments,
								 lsecond(((ScalarArrayOpExpr *) key)->args));
		else if (!IsA(key, NullTest))
			return false;
	}
	return true;
}

static bool
has_list(List *keys)
{
	foreach_ptr(Node, key, keys)
	{
		if (IsA(key, ScalarArrayOpExpr))
			return true;
	}
	return false;
}

/* With no parent, these few evaluations are not compiled by JIT. */
static void
build_keys(EarlySearch *search, List *clauses, bool are_orderings,
		   ScanKey *keys, int *count)
{
	ExecIndexBuildScanKeys(NULL, search->shape.index, clauses, are_orderings,
						   keys, count, &search->runtime_keys,
						   &search->runtime_key_count, NULL, NULL);
}

static ScanKey
take_list_key(const ProbeShape *shape)
{
	if (!index_am_of(shape->index)->has_btree_strategies)
		return NULL;
	for (ScanKey key = shape->keys; key < shape->keys + shape->key_count; key++)
	{
		if ((key->sk_flags & SK_SEARCHARRAY) &&
			key->sk_strategy == BTEqualStrategyNumber)
		{
			key->sk_flags &= ~SK_SEARCHARRAY;
			return key;
		}
	}
	return NULL;
}

/* NULL if the index cannot be probed, or every run is the same search. */
EarlySearch *
early_search_create(Relation heap, const IndexPlan *plan,
					const Bitmapset *available, bool runs_once)
{
	Relation		 index = index_open(plan->index, NoLock);
	List			*arguments = NIL;
	EarlyExpressions early;
	EarlySearch		*search;

	/* The running scan has it open for as long as we need it. */
	index_close(index, NoLock);
	if (!probe_is_possible(index, heap) ||
		(has_list(plan->keys) && !index->rd_indam->amsearcharray) ||
		!collect_arguments(plan->keys, &arguments) ||
		!collect_arguments(plan->ordering_keys, &arguments) ||
		!early_expressions_admit(&early, arguments, available) ||
		(early.params == NULL && !runs_once))
		return NULL;

	search = palloc0_object(EarlySearch);
	search->shape = (ProbeShape){.heap = heap,
								 .index = index,
								 .direction = plan->direction,
								 .index_only = plan->index_only,
								 .runs_once = runs_once};
	build_keys(search, plan->keys, false, &search->shape.keys,
			   &search->shape.key_count);
	build_keys(search, plan->ordering_keys, true, &search->shape.orderings,
			   &search->shape.ordering_count);
	if (runs_once)
		search->list_key = take_list_key(&search->shape);
	search->arguments = early;
	search->expressions = arguments;
	search->comparisons_may_fail = probe_may_fail(&search->shape);
	search->arguments.may_fail |= search->comparisons_may_fail;
	return search;
}

/* The values are made in the context's per-tuple memory. */
void
early_search_evaluate(EarlySearch *search, ExprContext *context)
{
	ExecIndexEvalRuntimeKeys(context, search->runtime_keys,
							 search->runtime_key_count);
}

/*
 * Begins a probe for each element of the list, if there is one, and returns how
 * many.  They share the matches.  A list that has more elements than that is not
 * probed: the scan may not get to all, and else has enough to read ahead itself.
 */
int
early_search_begin(EarlySearch *search, ProbeTarget *target, ProbeGroup *group,
				   int max_matches)
{
	ScanKey		  key = search->list_key;
	ArrayType	 *list;
	ArrayIterator elements;
	int			  count;
	bool		  is_null;

	if (key == NULL)
	{
		probe_begin(target, group, max_matches);
		return 1;
	}
	if (key->sk_flags & SK_ISNULL)
		return 0;
	list = DatumGetArrayTypeP(key->sk_argument);
	count = ArrayGetNItems(ARR_NDIM(list), ARR_DIMS(list));
	if (count > max_matches)
		return 0;

	elements = array_create_iterator(list, 0, NULL);
	while (array_iterate(elements, &key->sk_argument, &is_null))
	{
		if (!is_null)
			probe_begin(target, group, max_matches / count);
	}
	key->sk_argument = PointerGetDatum(list);
	return count;
}
