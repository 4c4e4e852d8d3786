/*
 * changes.c
 *	  Begins the probes for all that a change to one row will need.
 *
 * That is a leaf of each B-tree, the rows that it refers to, and those that
 * refer to it.  Where a foreign key changes those in turn, so it goes on.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"

#include "tuning.h"
#include "writes/changes.h"
#include "writes/foreign_keys.h"
#include "writes/index_keys.h"

/* The search for the rows that a referential action will change. */
typedef struct Cascade
{
	Sequel	   sequel;
	Table	  *table;
	const Row *key;
	bool	   deletes;
} Cascade;

static void
list_generated_columns(Table *table)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(table->relation); i++)
	{
		if (TupleDescAttr(RelationGetDescr(table->relation), i)->attgenerated ==
			ATTRIBUTE_GENERATED_STORED)
			table->generated =
				lappend(table->generated,
						makeTargetEntry(formula_plan(build_column_default(
											table->relation, i + 1)),
										i + 1, NULL, false));
	}
	table->has_generated = true;
}

/* One that cannot be worked out stays as it is: null, or the old version's. */
void
compute_generated_columns(Table *table, Row *row)
{
	if (!table->has_generated)
		list_generated_columns(table);
	foreach_node(TargetEntry, column, table->generated)
	{
		NullableDatum value;

		if (table_evaluate(table, column->expr, row, NULL, &value))
			row_set(row, column->resno, value);
	}
}

/* Rows may refer to each other, or to themselves. */
static bool
is_first_visit(Table *table, ItemPointer tid)
{
	HASHCTL layout = {.keysize = sizeof(ItemPointerData),
					  .entrysize = sizeof(ItemPointerData),
					  .hcxt = table->burst->memory};
	bool	is_known;

	if (table->cascaded_rows == NULL)
		table->cascaded_rows =
			hash_create("prefetch_scan cascade", SAMPLE_SIZE, &layout,
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	hash_search(table->cascaded_rows, tid, HASH_ENTER, &is_known);
	return !is_known;
}

static void
follow_cascade(Sequel *sequel)
{
	Cascade *cascade = (Cascade *) sequel;

	foreach_ptr(ItemPointerData, tid, sequel->group.matches)
	{
		Row *old = row_behind_entry(cascade->table->relation, tid);
		Row *new;

		if (old == NULL || !is_first_visit(cascade->table, tid))
			continue;
		if (cascade->deletes)
		{
			probe_delete(cascade->table, old);
			continue;
		}
		new = row_copy(old);
		for (AttrNumber column = 1; column <= old->descriptor->natts; column++)
		{
			if (row_has_value(cascade->key, column))
				row_forget(new, column);
		}
		probe_update(cascade->table, old, new);
	}
}

static void
probe_reference(Table *table, const Reference *reference, const Row *row)
{
	Burst	*burst = table->burst;
	Row		*key;
	Table	*other = reference_follow(table, reference, row, &key);
	Cascade *cascade;

	if (other == NULL)
		return;
	if (!reference->is_incoming ||
		reference->action == FKCONSTR_ACTION_NOACTION ||
		reference->action == FKCONSTR_ACTION_RESTRICT)
	{
		probe_equal_rows(other, key, &burst->group, 1);
		return;
	}

	cascade = palloc_object(Cascade);
	*cascade = (Cascade){.table = other,
						 .key = key,
						 .deletes = reference->event == CMD_DELETE &&
									reference->action ==
										FKCONSTR_ACTION_CASCADE};
	burst_add_sequel(burst, &cascade->sequel, follow_cascade);

	/* With more matches, the action's own scan can keep the device busy. */
	probe_equal_rows(other, key, &cascade->sequel.group,
					 read_depth(other->relation));
}

static bool
key_differs(const Reference *reference, const Row *old, const Row *new)
{
	for (int i = 0; i < reference->column_count; i++)
	{
		if (row_differs(old, new, reference->own_columns[i]))
			return true;
	}
	return false;
}

static void
probe_references(Table *table, CmdType event, const Row *old, const Row *new)
{
	const Counters *counters = table->burst->counters;

	/* Their pages have to stay cached until the statement ends. */
	if (counters->index.requested + counters->heap.requested >=
		(uint64) effective_cache_size)
		return;
	foreach_ptr(Reference, reference, references_of(table))
	{
		if (reference->event == event &&
			(event != CMD_UPDATE || key_differs(reference, old, new)))
			probe_reference(table, reference,
							reference->is_incoming ? old : new);
	}
}

void
probe_insert(Table *table, const Row *new)
{
	probe_new_entries(table, new);
	probe_references(table, CMD_INSERT, NULL, new);
}

void
probe_update(Table *table, const Row *old, const Row *new)
{
	if (!update_may_be_hot(table, old, new))
		probe_new_entries(table, new);
	probe_references(table, CMD_UPDATE, old, new);
}

void
probe_delete(Table *table, const Row *old)
{
	probe_references(table, CMD_DELETE, old, NULL);
}
