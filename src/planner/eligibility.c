/*
 * eligibility.c
 *	  Which index scans are replaced, and why the others are not.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/pg_am_d.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "planner/eligibility.h"

/* Other extensions have used the same names. */
static bool
is_pgvector_method(Oid method)
{
	const char *name = get_am_name(method);
	Oid			extension;

	if (strcmp(name, "ivfflat") != 0 && strcmp(name, "hnsw") != 0)
		return false;
	extension = getExtensionOfObject(AccessMethodRelationId, method);
	return OidIsValid(extension) &&
		   strcmp(get_extension_name(extension), "vector") == 0;
}

static IndexKind
kind_of(Relation index)
{
	switch (index->rd_rel->relam)
	{
		case BTREE_AM_OID:
			return INDEX_KIND_BTREE;
		case HASH_AM_OID:
			return INDEX_KIND_HASH;
		case GIST_AM_OID:
			return INDEX_KIND_GIST;
		case SPGIST_AM_OID:
			return INDEX_KIND_SPGIST;
		default:
			return is_pgvector_method(index->rd_rel->relam) ?
					   INDEX_KIND_PGVECTOR :
					   INDEX_KIND_UNKNOWN;
	}
}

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
	const char *objection = NULL;

	if (IsCatalogRelation(heap))
		objection = "the table is a system catalog";
	else if (RelationUsesLocalBuffers(heap))
		objection = "the table is temporary";
	else if (heap->rd_tableam != GetHeapamTableAmRoutine())
		objection = "the table's access method is not heap";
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
		verdict.kind = kind_of(index);
		verdict.single_row = verdict.kind == INDEX_KIND_BTREE &&
							 is_unique_lookup(index, plan->keys);
		if (verdict.kind == INDEX_KIND_UNKNOWN)
			verdict.objection =
				"the index's access method is not known to be safe";
		else if (verdict.single_row)
			verdict.objection = "it returns one row at most";
	}
	RelationClose(index);
	return verdict;
}
