/*
 * partitions.c
 *	  Which children of an Append a dry run would start.
 *
 * Core prunes by the executor's parameters, which we must not set.  So it is given
 * a copy of the pruning steps in which each expression is a constant.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "core/pruning.h"
#include "keys/chunk_exclusion.h"
#include "keys/partitions.h"
#include "listed.h"
#include "query/appends.h"

typedef struct PruningKey
{
	Formula *formula;
	Const	*value;
} PruningKey;

typedef struct AppendDetails
{
	Pruning *pruning; /* NULL if it does not prune as it runs */
	List	*keys;
	bool	 is_unlisted;

	ChunkExclusion *
		*exclusions; /* for each child of a ChunkAppend, once needed */
} AppendDetails;

static void
replace_keys(void *argument, PartitionPruneStepOp *step)
{
	AppendDetails *details = argument;
	ListCell	  *cell;

	foreach(cell, step->exprs)
	{
		PruningKey *key = palloc_object(PruningKey);
		Oid			type = exprType(lfirst(cell));

		details->is_unlisted |= !support_function_is_listed(
			list_nth_oid(step->cmpfns, foreach_current_index(cell)), type);
		*key = (PruningKey){formula_create(lfirst(cell)),
							makeNullConst(type, -1, InvalidOid)};
		lfirst(cell) = key->value;
		details->keys = lappend(details->keys, key);
	}
}

static AppendDetails *
details_of(Stage *stage)
{
	if (stage->details == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(stage));
		AppendDetails *details = palloc0_object(AppendDetails);

		details->pruning = pruning_copy(stage->node, replace_keys, details);
		if (may_exclude_chunks(stage->node->plan))
			details->exclusions =
				palloc0_array(ChunkExclusion *,
							  append_child_count(stage->node));
		stage->details = details;
		MemoryContextSwitchTo(caller);
	}
	return stage->details;
}

static bool
set_keys(const AppendDetails *details, PeekedRow *row)
{
	foreach_ptr(PruningKey, key, details->keys)
	{
		Value value = peeked_row_evaluate(row, key->formula);

		if (!value.is_known ||
			value_is_out_of_line(value, key->value->constlen))
			return false;
		key->value->constvalue = value.datum;
		key->value->constisnull = value.isnull;
	}
	return !details->is_unlisted;
}

static bool
is_excluded(AppendDetails *details, int position, PeekedRow *row)
{
	if (details->exclusions == NULL)
		return false;
	if (details->exclusions[position] == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(details));

		details->exclusions[position] =
			chunk_exclusion_create(append_child(row->stage->node, position));
		MemoryContextSwitchTo(caller);
	}
	return chunk_is_excluded(details->exclusions[position], &row->operands);
}

bool
partitions_for(PeekedRow *row, List **children)
{
	PlanState	  *node = row->stage->node;
	AppendDetails *details = details_of(row->stage);
	Bitmapset	  *survivors;

	if (details->pruning && !set_keys(details, row))
		return false;
	survivors = details->pruning ?
					pruning_survivors(details->pruning) :
					bms_add_range(NULL, 0, append_child_count(node) - 1);

	*children = NIL;
	for (int i = -1; (i = bms_next_member(survivors, i)) >= 0;)
	{
		if (!is_excluded(details, i, row))
			*children = lappend(*children, append_child(node, i));
	}
	return true;
}
