/*
 * foreign_keys.c
 *	  The foreign keys that writes to a table set off.
 *
 * They are found through the table's triggers, which also tell whether they are
 * switched off, and which a partition has under its own column numbers.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "writes/foreign_keys.h"
#include "writes/routing.h"

static bool
will_fire(const Trigger *trigger)
{
	return trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
		   trigger->tgenabled ==
			   (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA ?
					TRIGGER_FIRES_ON_REPLICA :
					TRIGGER_FIRES_ON_ORIGIN);
}

static void
add_reference(Table *table, const Trigger *trigger)
{
	HeapTuple		   tuple = SearchSysCache1(CONSTROID,
											   ObjectIdGetDatum(trigger->tgconstraint));
	Form_pg_constraint constraint;
	Reference		  *reference;
	bool incoming = RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK;

	if (!HeapTupleIsValid(tuple))
		return;
	constraint = (Form_pg_constraint) GETSTRUCT(tuple);

	/* Anyone can make a trigger that calls one of those functions. */
	if (constraint->contype == CONSTRAINT_FOREIGN &&
		table->oid == (incoming ? constraint->confrelid : constraint->conrelid))
	{
		reference = palloc0_object(Reference);
		reference->event = TRIGGER_FOR_INSERT(trigger->tgtype) ? CMD_INSERT :
						   TRIGGER_FOR_UPDATE(trigger->tgtype) ? CMD_UPDATE :
																 CMD_DELETE;
		reference->is_incoming = incoming;
		reference->action = reference->event == CMD_DELETE ?
								constraint->confdeltype :
								constraint->confupdtype;
		reference->other_table = incoming ? constraint->conrelid :
											constraint->confrelid;
		DeconstructFkConstraintRow(tuple, &reference->column_count,
								   incoming ? reference->other_columns :
											  reference->own_columns,
								   incoming ? reference->own_columns :
											  reference->other_columns,
								   NULL, NULL, NULL, NULL, NULL);
		table->references = lappend(table->references, reference);
	}
	ReleaseSysCache(tuple);
}

List *
references_of(Table *table)
{
	if (!table->has_references)
	{
		/* A catalog lookup may replace the relation's own. */
		TriggerDesc *triggers = CopyTriggerDesc(table->relation->trigdesc);

		for (int i = 0; triggers && i < triggers->numtriggers; i++)
		{
			const Trigger *trigger = &triggers->triggers[i];

			if (RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_NONE &&
				will_fire(trigger))
				add_reference(table, trigger);
		}
		table->has_references = true;
	}
	return table->references;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* An integer that does not fit merely leads to the wrong page. */
static bool
can_stand_in(const FormData_pg_attribute *from, const FormData_pg_attribute *to)
{
	return from->atttypid == to->atttypid ||
		   (is_integer(getBaseType(from->atttypid)) &&
			is_integer(getBaseType(to->atttypid))) ||
		   IsBinaryCoercible(from->atttypid, getBaseType(to->atttypid));
}

/*
 * Returns the table or partition at the other end, and a row of it in which just
 * the key is known.  NULL if there is nothing to look for.
 */
Table *
reference_follow(Table *table, const Reference *reference, const Row *row,
				 Row **other_row)
{
	Table *other;

	for (int i = 0; i < reference->column_count; i++)
	{
		if (!row_has_value(row, reference->own_columns[i]))
			return NULL;
	}
	if ((other = table_for(table->burst, table->write,
						   reference->other_table)) == NULL)
		return NULL;

	*other_row = row_unknown(RelationGetDescr(other->relation));
	for (int i = 0; i < reference->column_count; i++)
	{
		AttrNumber from = reference->own_columns[i];
		AttrNumber to = reference->other_columns[i];

		if (!can_stand_in(TupleDescAttr(row->descriptor, from - 1),
						  TupleDescAttr((*other_row)->descriptor, to - 1)))
			return NULL;
		*row_column(*other_row, to) = *row_column(row, from);
	}
	return route_row(other, other_row);
}
