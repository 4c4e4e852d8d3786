/*
 * hash_tables.c
 *	  Looks into the tables of a Hash Join and of a hashed aggregate.
 *
 * Nothing is changed, and what is found is copied at once.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "executor/nodeAgg.h"
#include "executor/nodeHash.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/hash_tables.h"
#include "listed.h"
#include "tuning.h"

/* The first state of nodeHashjoin.c's machine. */
#define HJ_BUILD_HASHTABLE 1

typedef struct HashKey
{
	FmgrInfo function;
	Oid		 collation;
	int		 length;
} HashKey;

struct HashLookup
{
	HashJoinState *join;
	HashKey		   keys[FLEXIBLE_ARRAY_MEMBER];
};

HashLookup *
hash_lookup_create(HashJoinState *join)
{
	const HashJoin *plan = (HashJoin *) join->js.ps.plan;
	HashLookup	   *lookup = palloc(offsetof(HashLookup, keys) +
									sizeof(HashKey) * list_length(plan->hashkeys));

	lookup->join = join;
	foreach_oid(operator_id, plan->hashoperators)
	{
		int			 i = foreach_current_index(operator_id);
		Oid			 type = exprType(list_nth(plan->hashkeys, i));
		RegProcedure of_outer;
		RegProcedure of_inner;

		if (!get_op_hash_functions(operator_id, &of_outer, &of_inner) ||
			of_outer >= FirstUnpinnedObjectId ||
			!support_function_is_listed(of_outer, type))
			return NULL;
		fmgr_info(of_outer, &lookup->keys[i].function);
		lookup->keys[i].collation = list_nth_oid(plan->hashcollations, i);
		lookup->keys[i].length = get_typlen(type);
	}
	return lookup;
}

bool
hash_join_has_table(const HashJoinState *join)
{
	return join->hj_HashTable != NULL &&
		   join->hj_JoinState != HJ_BUILD_HASHTABLE;
}

bool
hash_lookup_add_key(HashLookup *lookup, int position, Datum key, uint32 *hash)
{
	HashKey *column = &lookup->keys[position];

	if (value_is_out_of_line(KNOWN_VALUE(key, false), column->length))
		return false;
	*hash = pg_rotate_left32(*hash, 1) ^
			DatumGetUInt32(
				FunctionCall1Coll(&column->function, column->collation, key));
	return true;
}

static HashJoinTuple
next_in_bucket(HashJoinTable table, int bucket, HashJoinTuple previous)
{
	if (table->parallel_state == NULL)
		return previous ? previous->next.unshared :
						  table->buckets.unshared[bucket];
	return dsa_get_address(table->area,
						   previous ? previous->next.shared :
									  dsa_pointer_atomic_read(
										  &table->buckets.shared[bucket]));
}

/* Equal hash values pass for equal keys.  A row of a later batch matches nothing now. */
bool
hash_lookup_find(const HashLookup *lookup, uint32 hash, List **tuples)
{
	HashJoinTable table = lookup->join->hj_HashTable;
	int			  bucket;
	int			  batch;

	/* A shared table is there only while this process is attached to its batch. */
	if (!hash_join_has_table(lookup->join) || table->curbatch != 0 ||
		(table->parallel_state && table->nbatch > 1))
		return false;

	ExecHashGetBucketAndBatch(table, hash, &bucket, &batch);
	for (HashJoinTuple entry = NULL;
		 batch == 0 && list_length(*tuples) < MAX_KEYS_AHEAD &&
		 (entry = next_in_bucket(table, bucket, entry)) != NULL;)
	{
		if (entry->hashvalue == hash)
			*tuples = lappend(*tuples, heap_tuple_from_minimal_tuple(
										   HJTUPLE_MINTUPLE(entry)));
	}
	return true;
}

/* The iterator goes down through the table from "end", and wraps around. */
int64
hashed_group_current(const AggState *aggregate)
{
	const AggStatePerHashData *hashed = aggregate->perhash;

	if (aggregate->aggstrategy != AGG_HASHED || aggregate->num_hashes != 1 ||
		!aggregate->table_filled || aggregate->agg_done ||
		hashed->hashiter.done)
		return -1;
	return (int64) ((hashed->hashiter.end - hashed->hashiter.cur) &
					hashed->hashtable->hashtab->sizemask) -
		   1;
}

/* Only the columns that the table keeps are known. */
static Row *
input_row_of(const AggState *aggregate, TupleHashEntry group)
{
	const AggStatePerHashData *hashed = aggregate->perhash;
	Row *kept = row_from_tuple(heap_tuple_from_minimal_tuple(group->firstTuple),
							   hashed->hashslot->tts_tupleDescriptor,
							   (PageRoom){0});
	Row *input = row_unknown(ExecGetResultType(outerPlanState(aggregate)));

	for (int i = 0; i < hashed->numhashGrpCols; i++)
		*row_column(input, hashed->hashGrpColIdxInput[i]) = kept->values[i];
	return input;
}

/* With no final function, as for max() and count(), the state is the result. */
static Value *
results_of(const AggState *aggregate, TupleHashEntry group)
{
	const AggStatePerGroupData *states =
		hashed_group_states(aggregate->perhash->hashtable, group);
	Value *results = palloc0_array(Value, aggregate->numaggs);

	for (int i = 0; i < aggregate->numaggs; i++)
	{
		const AggStatePerAggData *each = &aggregate->peragg[i];

		if (each->aggref && !OidIsValid(each->finalfn_oid) &&
			each->aggref->aggtype == each->aggref->aggtranstype)
			results[i] = value_copy(states[each->transno].transValue,
									states[each->transno].transValueIsNull,
									each->resulttypeByVal, each->resulttypeLen);
	}
	return results;
}

/* Finds the first group from *number on, and sets that to its own. */
bool
hashed_group_next(const AggState *aggregate, int64 *number, Row **input,
				  Value **results)
{
	const AggStatePerHashData *hashed = aggregate->perhash;
	const tuplehash_hash	  *table = hashed->hashtable->hashtab;

	for (; *number <= table->sizemask; ++*number)
	{
		TupleHashEntry group =
			&table->data[(hashed->hashiter.end - *number) & table->sizemask];

		if (group->status == tuplehash_SH_IN_USE)
		{
			*input = input_row_of(aggregate, group);
			*results = results_of(aggregate, group);
			return true;
		}
	}
	return false;
}
