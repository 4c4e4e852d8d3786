/*
 * routing.c
 *	  Finds the partition that a row belongs in.
 *
 * ExecFindPartition() would lock the partition for good, set it up for writing,
 * and raise an error if there is none.  This only looks at the bounds.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_partitioned_table.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "listed.h"
#include "writes/routing.h"

#define NO_PARTITION (-1)

static bool
has_key_expressions(Relation table)
{
	HeapTuple tuple =
		SearchSysCache1(PARTRELID, ObjectIdGetDatum(RelationGetRelid(table)));
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for partition key of relation %u",
			 RelationGetRelid(table));
	result = !heap_attisnull(tuple, Anum_pg_partitioned_table_partexprs, NULL);
	ReleaseSysCache(tuple);
	return result;
}

/*
 * NULL until stock has loaded a key that has expressions.  Loading it simplifies
 * them, which calls their functions as the current role.  Loading the bounds sorts
 * them, with the key's support functions.
 */
PartitionDesc
partitions_of(Relation table)
{
	PartitionKey key;

	if (table->rd_partkey == NULL && has_key_expressions(table))
		return NULL;

	key = RelationGetPartitionKey(table);
	for (int i = 0; i < key->partnatts; i++)
	{
		if (!support_function_is_listed(key->partsupfunc[i].fn_oid,
										key->parttypid[i]))
			return NULL;
	}
	return RelationGetPartitionDesc(table, true);
}

static bool
form_key(Table *table, const Row *row, Datum *values, bool *isnull)
{
	PartitionKey key = RelationGetPartitionKey(table->relation);
	int			 expressions = 0;

	for (int i = 0; i < key->partnatts; i++)
	{
		AttrNumber column = key->partattrs[i];
		Value	   value =
			 column != InvalidAttrNumber ?
					 *row_column(row, column) :
					 table_evaluate(table, list_nth(key->partexprs, expressions++),
									row, NULL);

		if (!value.is_known || value_is_out_of_line(value, key->parttyplen[i]))
			return false;
		values[i] = value.datum;
		isnull[i] = value.isnull;
	}
	return true;
}

/* Leaves the default partition aside. */
static int
search_bounds(PartitionKey key, PartitionBoundInfo bounds, Datum *values,
			  bool *isnull)
{
	bool is_equal = false;
	int	 bound;

	if (key->strategy == PARTITION_STRATEGY_HASH)
		return bounds->indexes[compute_partition_hash_value(
								   key->partnatts, key->partsupfunc,
								   key->partcollation, values, isnull) %
							   bounds->nindexes];
	for (int i = 0; i < key->partnatts; i++)
	{
		if (isnull[i])
			return bounds->null_index;
	}
	if (key->strategy == PARTITION_STRATEGY_RANGE)
		return bounds
			->indexes[1 + partition_range_datum_bsearch(
							  key->partsupfunc, key->partcollation, bounds,
							  key->partnatts, values, &is_equal)];
	bound = partition_list_bsearch(key->partsupfunc, key->partcollation, bounds,
								   values[0], &is_equal);
	return bound >= 0 && is_equal ? bounds->indexes[bound] : NO_PARTITION;
}

static Table *
find_child(Table *table, const Row *row)
{
	PartitionDesc partitions = partitions_of(table->relation);
	Datum		  values[PARTITION_MAX_KEYS];
	bool		  isnull[PARTITION_MAX_KEYS];
	int			  found;

	if (partitions == NULL || partitions->nparts == 0 ||
		!form_key(table, row, values, isnull))
		return NULL;
	found = search_bounds(RelationGetPartitionKey(table->relation),
						  partitions->boundinfo, values, isnull);
	if (found == NO_PARTITION)
		found = partitions->boundinfo->default_index;
	return found == NO_PARTITION ?
			   NULL :
			   table_for(table->burst, table->write, partitions->oids[found]);
}

/*
 * Returns the table that would store the row, and puts the row into that table's
 * order of columns.  NULL if that cannot be told, or if the table given is.
 */
Table *
route_row(Table *table, Row **row)
{
	while (table &&
		   table->relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		table = find_child(table, *row);
		if (table)
			*row = row_convert(*row, RelationGetDescr(table->relation));
	}
	return table;
}
