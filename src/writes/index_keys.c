/*
 * index_keys.c
 *	  Turns a row into probes of its table's B-trees.
 *
 * A search uses the index's leading columns, as far as they are known and not
 * null.  If a serial column follows, the upper end of that prefix is just where
 * the new entry will go.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "catalog/partition.h"
#include "catalog/pg_am_d.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "tuning.h"
#include "writes/index_keys.h"

typedef struct TableIndex
{
	Table	*table;
	Relation relation;
	List	*expressions;
	Expr	*predicate; /* or NULL */
	List	*lineage;	/* its OID and those of its ancestors, once needed */
	List	*searches;
} TableIndex;

/* Values for an index's leading columns. */
typedef struct Key
{
	int			  length;
	NullableDatum values[INDEX_MAX_KEYS];
} Key;

typedef struct Search
{
	ProbeShape	 shape;
	ProbeTarget *target; /* NULL if its comparisons are not on the list */
	ScanKeyData	 keys[FLEXIBLE_ARRAY_MEMBER];
} Search;

/* The numbers are offset, as pull_varattnos() wants them. */
static void
note_indexed_columns(Table *table, const TableIndex *index)
{
	const FormData_pg_index *form = index->relation->rd_index;

	for (int i = 0; i < form->indnatts; i++)
		table->indexed_columns =
			bms_add_member(table->indexed_columns,
						   form->indkey.values[i] -
							   FirstLowInvalidHeapAttributeNumber);
	pull_varattnos((Node *) list_make2(index->expressions, index->predicate), 1,
				   &table->indexed_columns);
}

/* The relcache's copy is planned, which calls functions as the current role. */
static Node *
stored_tree(Relation index, AttrNumber field)
{
	bool  isnull;
	Datum tree = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, field,
								 &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(tree));
}

static void
add_index(Table *table, Relation relation)
{
	TableIndex *index = palloc_object(TableIndex);
	List *expressions = (List *) stored_tree(relation, Anum_pg_index_indexprs);

	*index = (TableIndex){table, relation, NIL,
						  formula_plan(
							  stored_tree(relation, Anum_pg_index_indpred))};
	foreach_ptr(Node, expression, expressions)
		index->expressions = lappend(index->expressions,
									 formula_plan(expression));
	if (!relation->rd_indam->amsummarizing)
		note_indexed_columns(table, index);
	if (relation->rd_rel->relam == BTREE_AM_OID &&
		probe_is_possible(relation, table->relation))
		table->indexes = lappend(table->indexes, index);
}

static List *
indexes_of(Table *table)
{
	if (!table->has_indexes)
	{
		List *oids = RelationGetIndexList(table->relation);

		foreach_oid(oid, oids)
		{
			Relation index = burst_open_index(table->burst, oid);

			if (index)
				add_index(table, index);
		}
		table->has_indexes = true;
	}
	return table->indexes;
}

static Search *
search_for(TableIndex *index, const Key *key, ScanDirection direction)
{
	Search *search;

	foreach_ptr(Search, known, index->searches)
	{
		if (known->shape.key_count == key->length &&
			known->shape.direction == direction)
			return known;
	}
	search =
		palloc0(offsetof(Search, keys) + key->length * sizeof(ScanKeyData));
	search->shape = (ProbeShape){.heap = index->table->relation,
								 .index = index->relation,
								 .keys = search->keys,
								 .key_count = key->length,
								 .direction = direction};
	for (int i = 0; i < key->length; i++)
		search->keys[i] = (ScanKeyData){.sk_attno = i + 1,
										.sk_strategy = BTEqualStrategyNumber};
	if (probe_is_listed(&search->shape))
		search->target = probe_target_create(index->table->burst->probes,
											 &search->shape,
											 index->table->write->counters);
	index->searches = lappend(index->searches, search);
	return search;
}

static void
probe_key(TableIndex *index, const Key *key, ScanDirection direction,
		  const ProbePurpose *purpose)
{
	Search *search = key->length > 0 ? search_for(index, key, direction) : NULL;

	if (search && search->target)
		probe_begin(search->target, key->values, purpose);
	else
		purpose->group->is_incomplete = true;
}

/* The key is empty if the row gets no entry, or there is no telling. */
static void
form_entry(const TableIndex *index, const Row *row, Key *key)
{
	const FormData_pg_index *form = index->relation->rd_index;
	int						 expressions = 0;
	Value					 value = index->predicate ?
										 table_evaluate(index->table, index->predicate, row,
														NULL) :
										 KNOWN_VALUE(BoolGetDatum(true), false);

	key->length = 0;
	if (!value.is_known || !value_may_be_true(value))
		return;

	while (key->length < form->indnkeyatts)
	{
		AttrNumber column = form->indkey.values[key->length];

		value = column != InvalidAttrNumber ?
					*row_column(row, column) :
					table_evaluate(index->table,
								   list_nth(index->expressions, expressions++),
								   row, NULL);
		if (!value.is_known || value.isnull ||
			value_is_out_of_line(value, TupleDescAttr(RelationGetDescr(
														  index->relation),
													  key->length)
											->attlen))
			return;
		key->values[key->length++] = (NullableDatum){value.datum};
	}
}

/* Duplicates are in the order of their TIDs, and a new row's is usually the highest. */
void
probe_new_entries(Table *table, const Row *row, const ProbePurpose *purpose)
{
	foreach_ptr(TableIndex, index, indexes_of(table))
	{
		Key key;

		form_entry(index, row, &key);
		probe_key(index, &key, BackwardScanDirection, purpose);
	}
}

static bool
is_arbiter(TableIndex *index, List *arbiters)
{
	Oid oid = RelationGetRelid(index->relation);

	if (!index->relation->rd_index->indisunique)
		return false;
	if (index->lineage == NIL)
		index->lineage = lcons_oid(oid,
								   index->relation->rd_rel->relispartition ?
									   get_partition_ancestors(oid) :
									   NIL);
	foreach_oid(arbiter, arbiters)
	{
		if (list_member_oid(index->lineage, arbiter))
			return true;
	}
	return arbiters == NIL;
}

/* The arbiters are the plan's.  The group is incomplete if one cannot be searched. */
void
probe_conflicts(Table *table, const Row *row, List *arbiters,
				const ProbePurpose *purpose)
{
	foreach_ptr(TableIndex, index, indexes_of(table))
	{
		Key key;

		if (!is_arbiter(index, arbiters))
			continue;
		form_entry(index, row, &key);
		if (key.length < index->relation->rd_index->indnkeyatts)
			key.length = 0;
		probe_key(index, &key, ForwardScanDirection, purpose);
	}
}

/* Could a query for the row's known columns use the index for all of them? */
static bool
form_lookup(const TableIndex *index, const Row *row, Key *key)
{
	Bitmapset *used = NULL;

	if (index->predicate || index->expressions)
		return false;
	form_entry(index, row, key);
	for (int i = 0; i < key->length; i++)
		used = bms_add_member(used,
							  index->relation->rd_index->indkey.values[i]);
	for (AttrNumber column = 1; column <= row->descriptor->natts; column++)
	{
		if (row_has_value(row, column) && !bms_is_member(column, used))
			return false;
	}
	return true;
}

/* For the rows that agree with this one in the columns that are known. */
void
probe_equal_rows(Table *table, const Row *row, const ProbePurpose *purpose)
{
	TableIndex *narrowest = NULL;
	Key			key;

	foreach_ptr(TableIndex, index, indexes_of(table))
	{
		if (form_lookup(index, row, &key) &&
			(narrowest == NULL || index->relation->rd_index->indnatts <
									  narrowest->relation->rd_index->indnatts))
			narrowest = index;
	}
	if (narrowest == NULL)
		return;
	form_entry(narrowest, row, &key);
	probe_key(narrowest, &key, ForwardScanDirection, purpose);
}

/* A HOT update touches no B-tree.  By then, pruning may have made room for one. */
bool
update_changes_index(Table *table, const Row *old, const Row *new,
					 bool *is_guess)
{
	bool may_differ = false;

	indexes_of(table);
	for (AttrNumber column = 1; column <= old->descriptor->natts; column++)
	{
		if (!bms_is_member(column - FirstLowInvalidHeapAttributeNumber,
						   table->indexed_columns) ||
			!row_differs(old, new, column))
			continue;
		if (row_column(new, column)->is_known)
			return true;
		may_differ = true;
	}
	if (row_size(new) > old->page_room.free)
	{
		*is_guess |= old->page_room.may_grow;
		return true;
	}
	*is_guess = true;
	return may_differ;
}
