/*
 * planned_rows.c
 *	  Foresees what ModifyTable will do with a row of its input.
 *
 * The forecast leaves BEFORE triggers and concurrent updates aside.  If they
 * change the outcome, a few pages were read in vain.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "compat.h"
#include "writes/changes.h"
#include "writes/index_keys.h"
#include "writes/planned_rows.h"
#include "writes/routing.h"

/* One row of the input. */
typedef struct Input
{
	ModifyTableState *node;
	Table			 *root; /* the table that the statement names */
	Change			  change;
	Row				 *row;
	ResultRelInfo	 *target; /* where the stored row is, if there is one */
	Table			 *table;
	Row				 *old;
} Input;

/* The search for a row that an insert conflicts with. */
typedef struct Upsert
{
	ProbeGroup		   group;
	const ModifyTable *plan;
	Table			  *root;
	Table			  *table;
	Change			   change;
	Row				  *proposed;
	Row				  *old;
} Upsert;

/* The condition is NULL, an expression or a list that is implicitly ANDed. */
static bool
test_condition(Table *table, Node *condition, const Row *own, const Row *inner,
			   bool *holds)
{
	*holds = true;
	foreach_ptr(Expr, part,
				condition == NULL || IsA(condition, List) ?
					(List *) condition :
					list_make1(condition))
	{
		Value value = table_evaluate(table, part, own, inner);

		if (!value.is_known)
			return false;
		if (!value_may_be_true(value))
		{
			*holds = false;
			break;
		}
	}
	return true;
}

/* With no list of columns, the entries are in the table's order. */
static void
assign(Table *table, Row *new, List *entries, List *columns, const Row *own,
	   const Row *inner)
{
	foreach_node(TargetEntry, entry, entries)
	{
		AttrNumber column;

		if (entry->resjunk)
			break;
		column = columns ? list_nth_int(columns, foreach_current_index(entry)) :
						   entry->resno;
		*row_column(new, column) = table_evaluate(table, entry->expr, own,
												  inner);
	}
}

static void
note_conflict(ProbeGroup *group, const ProbeMatch *match)
{
	Upsert *upsert = (Upsert *) group;

	if (upsert->old == NULL)
		upsert->old = row_from_tuple(match->tuple,
									 RelationGetDescr(upsert->table->relation),
									 match->page_room);
}

static void
update_conflicting_row(Upsert *upsert)
{
	const ModifyTable *plan = upsert->plan;
	TupleDesc		   layout = RelationGetDescr(upsert->root->relation);
	Row				  *own = row_convert(upsert->old, layout);
	Row				  *excluded = row_convert(upsert->proposed, layout);
	Row *new = row_copy(own);
	bool updates;

	upsert->change.is_guess |= !test_condition(upsert->root,
											   plan->onConflictWhere, own,
											   excluded, &updates);
	if (!updates)
		return;

	assign(upsert->root, new, plan->onConflictSet, plan->onConflictCols, own,
		   excluded);
	new = row_convert(new, upsert->old->descriptor);
	compute_generated_columns(upsert->table, new);
	probe_update(upsert->table, upsert->change, upsert->old, new);
}

static void
end_upsert(ProbeGroup *group)
{
	Upsert		 *upsert = (Upsert *) group;
	MemoryContext caller = MemoryContextSwitchTo(upsert->table->burst->memory);

	if (upsert->old == NULL)
	{
		upsert->change.is_guess |= group->is_incomplete;
		probe_insert(upsert->table, upsert->change, upsert->proposed);
	}
	else if (upsert->plan->onConflictAction == ONCONFLICT_UPDATE)
		update_conflicting_row(upsert);
	MemoryContextSwitchTo(caller);
}

/* Dead versions may come before the live row. */
static void
begin_upsert(const Input *input, Table *table, Row *new)
{
	const ModifyTable *plan = (ModifyTable *) input->node->ps.plan;
	Upsert			  *upsert = palloc_object(Upsert);
	ProbePurpose	   purpose = change_purpose(&input->change, SAMPLE_SIZE);

	*upsert = (Upsert){.plan = plan,
					   .root = input->root,
					   .table = table,
					   .change = input->change,
					   .proposed = new};
	probe_group_open(purpose.group = &upsert->group, input->change.group,
					 end_upsert);
	purpose.on_match = note_conflict;
	purpose.snapshot = SnapshotSelf;
	probe_conflicts(table, new, plan->arbiterIndexes, &purpose);
	probe_group_release(&upsert->group);
}

/* This and the next three return the row that RETURNING will see. */
static Row *
insert_row(const Input *input, Row *new)
{
	Row	  *routed = new;
	Table *table = route_row(input->root, &routed);

	if (table == NULL)
		return new;

	compute_generated_columns(table, routed);
	if (((ModifyTable *) input->node->ps.plan)->onConflictAction ==
		ONCONFLICT_NONE)
		probe_insert(table, input->change, routed);
	else
		begin_upsert(input, table, routed);
	return new;
}

static Row *
update_row(const Input *input, Row *new)
{
	Table *destination = input->table;
	Row	  *moved = new;

	if (input->root->relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		moved = row_convert(new, RelationGetDescr(input->root->relation));
		destination = route_row(input->root, &moved);
	}

	if (destination == input->table)
	{
		compute_generated_columns(destination, new);
		probe_update(destination, input->change, input->old, new);
	}
	else if (destination)
	{
		compute_generated_columns(destination, moved);
		probe_insert(destination, input->change, moved);
	}
	return new;
}

static Row *
delete_row(const Input *input)
{
	probe_delete(input->table, input->change, input->old);
	return input->old;
}

static Row *
apply_merge_action(const Input *input, const MergeAction *action)
{
	Row *new;

	switch (action->commandType)
	{
		case CMD_INSERT:
			new = row_unknown(RelationGetDescr(input->root->relation));
			assign(input->root, new, action->targetList, NIL, NULL, input->row);
			return insert_row(input, new);
		case CMD_UPDATE:
			new = row_copy(input->old);
			assign(input->table, new, action->targetList, action->updateColnos,
				   input->old, input->row);
			return update_row(input, new);
		case CMD_DELETE:
			return delete_row(input);
		default:
			return NULL;
	}
}

static Row *
merge_row(const Input *input)
{
	const ExprState *join = input->target->ri_MergeJoinCondition;
	MergeMatchKind	 kind = MERGE_WHEN_NOT_MATCHED_BY_TARGET;
	bool			 holds;

	if (input->old)
	{
		if (!test_condition(input->table, join ? (Node *) join->expr : NULL,
							input->old, input->row, &holds))
			return NULL;
		kind = holds ? MERGE_WHEN_MATCHED : MERGE_WHEN_NOT_MATCHED_BY_SOURCE;
	}
	foreach_node(MergeActionState, state, input->target->ri_MergeActions[kind])
	{
		if (!test_condition(input->table, state->mas_action->qual, input->old,
							input->row, &holds))
			return NULL;
		if (holds)
			return apply_merge_action(input, state->mas_action);
	}
	return NULL;
}

static bool
has_no_match(const Input *input, AttrNumber identity)
{
	return input->node->operation == CMD_MERGE &&
		   row_column(input->row, identity)->is_known;
}

/* Returns false if the input names a stored row that cannot be had. */
static bool
find_stored_row(Input *input)
{
	ModifyTableState *node = input->node;
	const Row		 *row = input->row;
	ResultRelInfo	 *target = node->resultRelInfo;

	if (AttributeNumberIsValid(node->mt_resultOidAttno))
	{
		if (!row_has_value(row, node->mt_resultOidAttno))
			return has_no_match(input, node->mt_resultOidAttno);
		target = ExecLookupResultRelByOid(
			node,
			DatumGetObjectId(row_column(row, node->mt_resultOidAttno)->datum),
			true, false);
	}
	if (target == NULL || !table_can_be_probed(target->ri_RelationDesc))
		return false;
	if (!AttributeNumberIsValid(target->ri_RowIdAttNo) ||
		!row_has_value(row, target->ri_RowIdAttNo))
		return AttributeNumberIsValid(target->ri_RowIdAttNo) &&
			   has_no_match(input, target->ri_RowIdAttNo);

	input->target = target;
	input->table = table_for(input->root->burst, input->change.write,
							 RelationGetRelid(target->ri_RelationDesc));
	if (input->table)
		input->old = table_row_at(
			input->table,
			DatumGetItemPointer(row_column(row, target->ri_RowIdAttNo)->datum));
	return input->old != NULL;
}

/* The input has the new values first: all for an INSERT, or those that are SET. */
static Row *
new_version(const Input *input)
{
	ModifyTableState *node = input->node;
	Row *new;

	if (node->operation == CMD_INSERT)
	{
		new = row_unknown(RelationGetDescr(input->root->relation));
		for (AttrNumber column = 1; column <= new->descriptor->natts; column++)
			*row_column(new, column) = *row_column(input->row, column);
		return new;
	}
	new = row_copy(input->old);
	foreach_int(column, list_nth(updated_column_lists(node),
								 input->target - node->resultRelInfo))
		*row_column(new,
					column) = input->row->values[foreach_current_index(column)];
	return new;
}

static Row *
follow_input(Input *input)
{
	CmdType operation = input->node->operation;

	if (operation == CMD_INSERT)
		return insert_row(input, new_version(input));
	if (!find_stored_row(input))
		return NULL;
	if (operation == CMD_UPDATE)
		return update_row(input, new_version(input));
	return operation == CMD_DELETE ? delete_row(input) : merge_row(input);
}

/* The columns of a partition may be in another order than RETURNING has them. */
Row *
probe_planned_row(ModifyTableState *node, Burst *burst, const Change *change,
				  Row *row)
{
	MemoryContext caller = MemoryContextSwitchTo(burst->memory);
	Relation	  named = node->rootResultRelInfo->ri_RelationDesc;
	Table *root = table_for(burst, change->write, RelationGetRelid(named));
	Input  input = {node, root, *change, row, node->resultRelInfo, root};
	Row	  *returned = root ? follow_input(&input) : NULL;

	MemoryContextSwitchTo(caller);
	return named->rd_rel->relhassubclass ? NULL : returned;
}
