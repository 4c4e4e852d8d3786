/*
 * changes.c
 *	  Begins the probes for all that a change to one row will need.
 *
 * That is a leaf of each B-tree, the chunks of large values that it copies or
 * deletes, the rows that it refers to, and those that refer to it.  Where a
 * foreign key changes those in turn, so it goes on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "keys/toast_probes.h"
#include "tuning.h"
#include "writes/changes.h"
#include "writes/foreign_keys.h"
#include "writes/index_keys.h"

/* The search for the rows that a referential action will change. */
typedef struct Cascade
{
	ProbeGroup group;
	Table	  *table;
	Change	   change;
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
		Value value = table_evaluate(table, column->expr, row, NULL);

		if (value.is_known)
			*row_column(row, column->resno) = value;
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
follow_cascade(ProbeGroup *group, const ProbeMatch *match)
{
	Cascade		 *cascade = (Cascade *) group;
	Table		 *table = cascade->table;
	MemoryContext caller = MemoryContextSwitchTo(table->burst->memory);
	Row *old = row_from_tuple(match->tuple, RelationGetDescr(table->relation),
							  match->page_room);
	Row *new;

	if (MemoryContextMemAllocated(table->burst->memory, false) <
			(Size) work_mem * 1024 / 2 &&
		is_first_visit(table, &old->tid))
	{
		if (cascade->deletes)
			probe_delete(table, cascade->change, old);
		else
		{
			new = row_copy(old);
			for (AttrNumber column = 1; column <= old->descriptor->natts;
				 column++)
			{
				if (row_has_value(cascade->key, column))
					*row_column(new, column) = UNKNOWN_VALUE;
			}
			probe_update(table, cascade->change, old, new);
		}
	}
	MemoryContextSwitchTo(caller);
}

static void
probe_reference(Table *table, Change change, const Reference *reference,
				const Row *row)
{
	Row			*key;
	Table		*other = reference_follow(table, reference, row, &key);
	ProbePurpose purpose;
	Cascade		*cascade;

	if (other == NULL)
		return;

	change.is_for_key = true;
	purpose = change_purpose(&change, 1);
	if (!reference->is_incoming ||
		reference->action == FKCONSTR_ACTION_NOACTION ||
		reference->action == FKCONSTR_ACTION_RESTRICT)
	{
		probe_equal_rows(other, key, &purpose);
		return;
	}

	cascade = palloc_object(Cascade);
	*cascade = (Cascade){.table = other,
						 .change = change,
						 .key = key,
						 .deletes = reference->event == CMD_DELETE &&
									reference->action ==
										FKCONSTR_ACTION_CASCADE};
	probe_group_open(purpose.group = &cascade->group, change.group, NULL);

	/* With more matches, the action's own scan can keep the device busy. */
	purpose.max_matches = read_depth(other->relation);
	purpose.on_match = follow_cascade;
	purpose.snapshot = SnapshotSelf;
	probe_equal_rows(other, key, &purpose);
	probe_group_release(&cascade->group);
}

static bool
key_is_known_to_differ(const Reference *reference, const Row *old,
					   const Row *new)
{
	for (int i = 0; i < reference->column_count; i++)
	{
		if (row_column(new, reference->own_columns[i])->is_known &&
			row_differs(old, new, reference->own_columns[i]))
			return true;
	}
	return false;
}

static bool
row_has_been_written(Doubt *doubt)
{
	return ((Write *) doubt)->has_written;
}

static void
probe_references(Table *table, Change change, CmdType event, const Row *old,
				 const Row *new)
{
	/*
	 * Their pages are used when the statement ends.  They have to stay cached until
	 * then, and a wrong guess would be seen too late.
	 */
	if (change.is_guess || change.write->key_pages.used >= effective_cache_size)
		return;
	if (change.meets_trigger && !change.write->has_written)
	{
		change.write->doubt.is_resolved = row_has_been_written;
		if (references_of(table) != NIL)
			forecaster_raise_doubt(peek_of(change.group)->forecast->forecaster,
								   &change.write->doubt);
		return;
	}

	foreach_ptr(Reference, reference, references_of(table))
	{
		if (reference->event == event &&
			(event != CMD_UPDATE ||
			 key_is_known_to_differ(reference, old, new)))
			probe_reference(table, change, reference,
							reference->is_incoming ? old : new);
	}
}

/* The out-of-line values of one version that the other, which may be NULL, lacks. */
static void
probe_large_values(Table *table, const Change *change, const Row *row,
				   const Row *other)
{
	for (AttrNumber column = 1; column <= row->descriptor->natts; column++)
	{
		Value value = *row_column(row, column);

		if (value_is_out_of_line(
				value, TupleDescAttr(row->descriptor, column - 1)->attlen) &&
			(other == NULL || row_differs(other, row, column)))
			toast_probe(table->burst, value.datum,
						change_purpose(change, MAX_KEYS_AHEAD),
						change->write->counters);
	}
}

/* A trigger may change the row, or skip it. */
static void
allow_for_triggers(const Table *table, Change *change, CmdType event)
{
	const TriggerDesc *triggers = table->relation->trigdesc;

	change->meets_trigger |=
		triggers && (event == CMD_INSERT ? triggers->trig_insert_before_row :
					 event == CMD_UPDATE ? triggers->trig_update_before_row :
										   triggers->trig_delete_before_row);
}

void
probe_insert(Table *table, Change change, const Row *new)
{
	ProbePurpose purpose;

	allow_for_triggers(table, &change, CMD_INSERT);
	purpose = change_purpose(&change, 0);
	probe_large_values(table, &change, new, NULL);
	probe_new_entries(table, new, &purpose);
	probe_references(table, change, CMD_INSERT, NULL, new);
}

void
probe_update(Table *table, Change change, const Row *old, const Row *new)
{
	ProbePurpose purpose;

	allow_for_triggers(table, &change, CMD_UPDATE);
	purpose = change_purpose(&change, 0);
	probe_large_values(table, &change, old, new);
	probe_large_values(table, &change, new, old);
	if (update_changes_index(table, old, new, &purpose.is_guess))
		probe_new_entries(table, new, &purpose);
	probe_references(table, change, CMD_UPDATE, old, new);
}

void
probe_delete(Table *table, Change change, const Row *old)
{
	allow_for_triggers(table, &change, CMD_DELETE);
	probe_large_values(table, &change, old, NULL);
	probe_references(table, change, CMD_DELETE, old, NULL);
}
