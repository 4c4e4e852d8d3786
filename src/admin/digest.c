/*
 * digest.c
 *	  A fingerprint of a query's result, taken without keeping its rows.
 *
 * Two results are equal if they hold the same rows and their ORDER BY keys
 * come in the same sequence.  That is all that SQL promises: a parallel plan
 * returns tied rows in another order each time.
 *
 * Values are hashed as text.  Every type has an output function, while some
 * have no equality, and it costs what sending the row to a client would.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "admin/digest.h"

#define NULL_HASH 1

typedef struct DigestReceiver
{
	DestReceiver  base;
	Digest		 *digest;
	Bitmapset	 *sort_columns; /* counted from 0 */
	FmgrInfo	 *output_functions;
	MemoryContext row_memory;
} DigestReceiver;

void
digest_expose_sort_keys(Query *query)
{
	/* All hidden columns, since none may come before a visible one. */
	if (query->sortClause != NIL)
		foreach_node(TargetEntry, column, query->targetList)
			column->resjunk = false;
}

static void
start_result(DestReceiver *self, int operation, TupleDesc row_type)
{
	DigestReceiver *receiver = (DigestReceiver *) self;

	receiver->output_functions = palloc_array(FmgrInfo, row_type->natts);
	for (int i = 0; i < row_type->natts; i++)
	{
		Oid	 function;
		bool is_varlena;

		getTypeOutputInfo(TupleDescAttr(row_type, i)->atttypid, &function,
						  &is_varlena);
		fmgr_info(function, &receiver->output_functions[i]);
	}
}

static uint64
hash_value(FmgrInfo *output_function, Datum value)
{
	char *text = OutputFunctionCall(output_function, value);

	return hash_bytes_extended((unsigned char *) text, strlen(text), 0);
}

/* Mixed thoroughly, so that sums of rows do not cancel out. */
static uint64
append_hash(uint64 sequence, uint64 hash)
{
	return murmurhash64(hash_combine64(sequence, hash));
}

static bool
add_row(TupleTableSlot *slot, DestReceiver *self)
{
	DigestReceiver *receiver = (DigestReceiver *) self;
	Digest		   *digest = receiver->digest;
	MemoryContext	caller_memory;
	uint64			row_hash = 0;

	slot_getallattrs(slot);
	caller_memory = MemoryContextSwitchTo(receiver->row_memory);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		uint64 hash = slot->tts_isnull[i] ?
						  NULL_HASH :
						  hash_value(&receiver->output_functions[i],
									 slot->tts_values[i]);

		row_hash = append_hash(row_hash, hash);
		if (bms_is_member(i, receiver->sort_columns))
			digest->order = append_hash(digest->order, hash);
	}
	digest->contents += row_hash;
	digest->rows++;

	MemoryContextSwitchTo(caller_memory);
	MemoryContextReset(receiver->row_memory);
	return true;
}

/* The memory goes with the context in which the receiver was made. */
static void
release_nothing(DestReceiver *self)
{
}

DestReceiver *
digest_receiver(const Query *query, Digest *digest)
{
	DigestReceiver *receiver = palloc0_object(DigestReceiver);

	receiver->base = (DestReceiver){
		.receiveSlot = add_row,
		.rStartup = start_result,
		.rShutdown = release_nothing,
		.rDestroy = release_nothing,
		.mydest =
			DestExplainSerialize, /* also opens each value, and sends none */
	};
	receiver->digest = digest;
	receiver->row_memory = AllocSetContextCreate(CurrentMemoryContext,
												 "prefetch_scan digest",
												 ALLOCSET_DEFAULT_SIZES);
	foreach_node(SortGroupClause, key, query->sortClause)
	{
		TargetEntry *column = get_sortgroupclause_tle(key, query->targetList);

		receiver->sort_columns = bms_add_member(receiver->sort_columns,
												column->resno - 1);
	}
	*digest = (Digest){0};
	return &receiver->base;
}

bool
digests_equal(const Digest *a, const Digest *b)
{
	return a->rows == b->rows && a->contents == b->contents &&
		   a->order == b->order;
}
