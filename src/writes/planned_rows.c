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
	Row				 *row;
	ResultRelInfo	 *target; /* where the stored row is, if there is one */
	Table			 *table;
	Row				 *old;
} Input;

/* The search for a row that an insert conflicts with. */
typedef struct Upsert
{
	Sequel			   sequel;
	const ModifyTable *plan;
	Table			  *root;
	Table			  *table;
	Row				  *proposed;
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
		NullableDatum value;

		if (!table_evaluate(table, part, own, inner, &value))
			return false;
		if (value.isnull || !DatumGetBool(value.value))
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
		AttrNumber	  column;
		NullableDatum value;

		if (entry->resjunk)
			break;
		column = columns ? list_nth_int(columns, foreach_current_index(entry)) :
						   entry->resno;
		if (table_evaluate(table, entry->expr, own, inner, &value))
			row_set(new, column, value);
		else
			row_forget(new, column);
	}
}

static void
follow_upsert(Sequel *sequel)
{
	const Upsert	  *upsert = (Upsert *) sequel;
	const ModifyTable *plan = upsert->plan;
	TupleDesc		   layout = RelationGetDescr(upsert->root->relation);
	Row				  *old = NULL;
	Row				  *own;
	Row				  *excluded;
	Row *new;
	bool updates;

	foreach_ptr(ItemPointerData, tid, sequel->group.matches)
		old = old ? old : row_behind_entry(upsert->table->relation, tid);
	if (old == NULL)
	{
		probe_insert(upsert->table, upsert->proposed);
		return;
	}

	own = row_convert(old, layout);
	excluded = row_convert(upsert->proposed, layout);
	if (plan->onConflictAction != ONCONFLICT_UPDATE ||
		!test_condition(upsert->root, plan->onConflictWhere, own, excluded,
						&updates) ||
		!updates)
		return;
	new = row_copy(own);
	assign(upsert->root, new, plan->onConflictSet, plan->onConflictCols, own,
		   excluded);
	new = row_convert(new, old->descriptor);
	compute_generated_columns(upsert->table, new);
	probe_update(upsert->table, old, new);
}

static RowPath
insert_row(const Input *input, Row *new)
{
	const ModifyTable *plan = (ModifyTable *) input->node->ps.plan;
	Table			  *table = route_row(input->root, &new);
	Upsert			  *upsert;

	if (table == NULL)
		return (RowPath){NULL};
	compute_generated_columns(table, new);
	if (plan->onConflictAction == ONCONFLICT_NONE)
		probe_insert(table, new);
	else
	{
		upsert = palloc_object(Upsert);
		*upsert = (Upsert){.plan = plan,
						   .root = input->root,
						   .table = table,
						   .proposed = new};
		burst_add_sequel(table->burst, &upsert->sequel, follow_upsert);
		probe_conflicts(table, new, plan->arbiterIndexes,
						&upsert->sequel.group);
	}
	return (RowPath){table, table};
}

static RowPath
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
		probe_update(destination, input->old, new);
	}
	else if (destination)
	{
		compute_generated_columns(destination, moved);
		probe_insert(destination, moved);
	}
	return (RowPath){input->table, destination};
}

static RowPath
delete_row(const Input *input)
{
	probe_delete(input->table, input->old);
	return (RowPath){input->table, input->table};
}

static RowPath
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
			return (RowPath){input->table, input->table};
	}
}

static RowPath
merge_row(const Input *input)
{
	const ExprState *join = input->target->ri_MergeJoinCondition;
	MergeMatchKind	 kind = MERGE_WHEN_NOT_MATCHED_BY_TARGET;
	bool			 holds;

	if (input->old)
	{
		if (!test_condition(input->table, join ? (Node *) join->expr : NULL,
							input->old, input->row, &holds))
			return (RowPath){NULL};
		kind = holds ? MERGE_WHEN_MATCHED : MERGE_WHEN_NOT_MATCHED_BY_SOURCE;
	}
	foreach_node(MergeActionState, state, input->target->ri_MergeActions[kind])
	{
		if (!test_condition(input->table, state->mas_action->qual, input->old,
							input->row, &holds))
			return (RowPath){NULL};
		if (holds)
			return apply_merge_action(input, state->mas_action);
	}
	return (RowPath){input->table, input->table};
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
			return node->operation == CMD_MERGE;
		target = ExecLookupResultRelByOid(
			node, DatumGetObjectId(row->values[node->mt_resultOidAttno - 1]),
			true, false);
	}
	if (target == NULL || !table_can_be_probed(target->ri_RelationDesc))
		return false;
	if (!AttributeNumberIsValid(target->ri_RowIdAttNo) ||
		!row_has_value(row, target->ri_RowIdAttNo))
		return node->operation == CMD_MERGE;

	input->target = target;
	input->table = burst_table(input->root->burst,
							   RelationGetRelid(target->ri_RelationDesc));
	if (input->table)
		input->old = row_at(input->table->relation,
							(ItemPointer) DatumGetPointer(
								row->values[target->ri_RowIdAttNo - 1]));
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
			row_take(new, column, input->row, column);
		return new;
	}
	new = row_copy(input->old);
	foreach_int(column, list_nth(updated_column_lists(node),
								 input->target - node->resultRelInfo))
		row_take(new, column, input->row, foreach_current_index(column) + 1);
	return new;
}

static RowPath
follow_input(Input *input)
{
	CmdType operation = input->node->operation;

	if (operation == CMD_INSERT)
		return insert_row(input, new_version(input));
	if (!find_stored_row(input))
		return (RowPath){NULL};
	if (operation == CMD_UPDATE)
		return update_row(input, new_version(input));
	return operation == CMD_DELETE ? delete_row(input) : merge_row(input);
}

/* The slot's contents have to last until the burst ends. */
RowPath
probe_planned_row(ModifyTableState *node, Burst *burst, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(burst->memory);
	Relation	  named = node->rootResultRelInfo->ri_RelationDesc;
	Table		 *root = burst_table(burst, RelationGetRelid(named));
	Input input = {node, root, row_from_slot(slot), node->resultRelInfo, root};
	RowPath path = root ? follow_input(&input) : (RowPath){NULL};

	/* With one table, it does not matter what becomes of the row. */
	if (!named->rd_rel->relhassubclass)
		path = (RowPath){root, root};
	MemoryContextSwitchTo(caller);
	return path;
}
