/*
 * eligibility.c
 *	  Which index scans are replaced, and why the others are not.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "am/table_am.h"
#include "planner/eligibility.h"

static bool
is_unique_lookup(Relation index, const List *keys)
{
	int columns = IndexRelationGetNumberOfKeyAttributes(index);
	int fixed = 0;

	if (!index->rd_index->indisunique || list_length(keys) < columns)
		return false;

	/* The keys are in column order. */
	foreach_ptr(OpExpr, key, keys)
	{
		Node *column = IsA(key, OpExpr) ? linitial(key->args) : NULL;

		if (column && IsA(column, RelabelType))
			column = (Node *) ((RelabelType *) column)->arg;
		if (column && IsA(column, Var) &&
			((Var *) column)->varattno == fixed + 1 &&
			get_op_opfamily_strategy(key->opno, index->rd_opfamily[fixed]) ==
				BTEqualStrategyNumber)
			fixed++;
	}
	return fixed == columns;
}

static const char *
objection_to_table(Oid table)
{
	Relation	heap = table_open(table, NoLock);
	const char *objection = objection_to_heap(heap);

	table_close(heap, NoLock);
	return objection;
}

Eligibility
judge_index_scan(const IndexPlan *plan)
{
	Relation	index = RelationIdGetRelation(plan->index);
	Eligibility verdict = {"the index is hypothetical"};

	if (index == NULL)
		return verdict;

	verdict.objection = objection_to_table(index->rd_index->indrelid);
	if (verdict.objection == NULL)
	{
		verdict.am = index_am_of(index);
		verdict.single_row = verdict.am && verdict.am->has_btree_strategies &&
							 is_unique_lookup(index, plan->keys);
		if (verdict.am == NULL)
			verdict.objection =
				"the index's access method is not known to be safe";
		else if (verdict.single_row)
			verdict.objection = "it returns one row at most";
	}
	RelationClose(index);
	return verdict;
}
