/*
 * report.c
 *	  prefetch_scan_report(): what a statement read ahead, and where it waited.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "common/int.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

#include "admin/evict.h"
#include "admin/reasons.h"
#include "admin/trial.h"

/* The columns of the result. */
enum
{
	COLUMN_RELATION,
	COLUMN_KIND,
	COLUMN_BLOCKS_READ,
	COLUMN_READ_AHEAD,
	COLUMN_WHY_NOT,
	COLUMNS
};

PG_FUNCTION_INFO_V1(prefetch_scan_report);

/* A block that look-ahead asked for may have been loaded by someone else. */
static int64
blocks_read_ahead(const RelationTally *tally)
{
	return Min(tally->read_ahead, tally->read);
}

/* Those with the most blocks that were waited for come first. */
static int
compare_tallies(const ListCell *a, const ListCell *b)
{
	const RelationTally *left = lfirst(a);
	const RelationTally *right = lfirst(b);
	int order = pg_cmp_s64(right->read - blocks_read_ahead(right),
						   left->read - blocks_read_ahead(left));

	return order != 0 ? order : pg_cmp_u32(left->relation, right->relation);
}

/* A TOAST relation's own name says nothing, so this names its table. */
static const char *
describe_kind(Relation relation)
{
	bool is_index = relation->rd_rel->relkind == RELKIND_INDEX;
	Oid	 owner;
	int	 column;

	/* Despite its name, this finds the owner of any relation. */
	if (IsToastRelation(relation) &&
		sequenceIsOwned(is_index ? relation->rd_index->indrelid :
								   RelationGetRelid(relation),
						DEPENDENCY_INTERNAL, &owner, &column))
		return psprintf("TOAST %s of %s", is_index ? "index" : "table",
						DatumGetCString(
							DirectFunctionCall1(regclassout,
												ObjectIdGetDatum(owner))));
	if (relation->rd_rel->relkind == RELKIND_SEQUENCE)
		return "sequence";
	return is_index ? "index" : "table";
}

static void
return_relation(ReturnSetInfo *result, Relation relation,
				const RelationTally *tally)
{
	Datum values[COLUMNS] = {
		[COLUMN_RELATION] = ObjectIdGetDatum(tally->relation),
		[COLUMN_KIND] = CStringGetTextDatum(describe_kind(relation)),
		[COLUMN_BLOCKS_READ] = Int64GetDatum(tally->read),
		[COLUMN_READ_AHEAD] = Int64GetDatum(blocks_read_ahead(tally)),
	};
	bool nulls[COLUMNS] = {0};

	if (tally->read > 0 && blocks_read_ahead(tally) == tally->read)
		nulls[COLUMN_WHY_NOT] = true;
	else
		values[COLUMN_WHY_NOT] =
			CStringGetTextDatum(reasons_for(relation, tally));
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
prefetch_scan_report(PG_FUNCTION_ARGS)
{
	TrialQuery query = trial_query_from_call(fcinfo);
	Trial	   trial;

	InitMaterializedSRF(fcinfo, 0);
	if (query.cold)
		evict_relations(trial_run_tallied(&query, false).survey.relations);
	trial = trial_run_tallied(&query, true);

	list_sort(trial.tallies, compare_tallies);
	foreach_ptr(RelationTally, tally, trial.tallies)
	{
		Relation relation;

		/* Planning uses many catalogs, which are of interest only if slow. */
		if (tally->read == 0 && IsCatalogRelationOid(tally->relation))
			continue;
		relation = try_relation_open(tally->relation, AccessShareLock);
		if (relation == NULL)
			continue;
		return_relation((ReturnSetInfo *) fcinfo->resultinfo, relation, tally);
		relation_close(relation, AccessShareLock);
	}
	return (Datum) 0;
}
