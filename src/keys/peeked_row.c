/*
 * peeked_row.c
 *	  A coming row at one node of the plan, and the values that it would have.
 *
 * A column is worked out only when a key or a condition asks for it, from the rows
 * below.  The real plan's parameters and slots are read, and what they hold is
 * copied, but they are never set.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/node_state.h"
#include "keys/peeked_row.h"
#include "query/query_state.h"
#include "tuning.h"

static bool
has_hidden_rows(const EState *estate)
{
	foreach_node(RangeTblEntry, entry, estate->es_range_table)
	{
		Relation table = entry->rtekind == RTE_RELATION &&
								 entry->perminfoindex != 0 ?
							 RelationIdGetRelation(entry->relid) :
							 NULL;
		bool	 has_policies = table && table->rd_rel->relrowsecurity;

		if (table)
			RelationClose(table);
		if (has_policies || entry->security_barrier)
			return true;
	}
	return false;
}

static bool
init_plan_has_run(Doubt *doubt)
{
	const Origin *origin =
		(Origin *) ((char *) doubt - offsetof(Origin, doubt));
	NullableDatum value;

	return executor_parameter(origin->estate, origin->awaited_parameter,
							  &value);
}

/* The nodes above a running one are running too, so what they need has been set. */
void
origin_init(Origin *origin, PlanState *node, Forecaster *forecaster,
			Counters *counters)
{
	QueryState *query = query_state_of(node->state);
	Bitmapset  *parameters = NULL;

	for (const Stage *stage = stage_of(node); stage; stage = stage->parent)
		parameters = bms_add_members(parameters, stage->node->plan->extParam);
	if (!query->knows_hidden_rows)
		query->has_hidden_rows = has_hidden_rows(node->state);
	query->knows_hidden_rows = true;

	*origin = (Origin){node->state,
					   forecaster,
					   parameters,
					   counters,
					   query->has_hidden_rows,
					   .max_matches = MAX_KEYS_AHEAD,
					   .doubt = {init_plan_has_run}};
}

/* Release its group once its rows have been made. */
DryRun *
dry_run_for_peek(Peek *peek, Origin *origin)
{
	DryRun *run = palloc_object(DryRun);

	*run = (DryRun){.origin = origin, .counters = origin->counters};
	probe_group_open(&run->group, &peek->group, NULL);
	return run;
}

/* Likewise. */
void
dry_run_open(DryRun *run, PeekedRow *cause, Stage *top,
			 void (*on_done)(ProbeGroup *))
{
	*run = (DryRun){.top = top,
					.cause = cause,
					.origin = cause->run->origin,
					.counters = cause->run->counters,
					.bindings = cause->bindings,
					.is_guess = cause->is_guess,
					.must_not_leak = cause->operands.must_not_leak,
					.grace = cause->grace};
	probe_group_open(&run->group, peeked_row_group(cause), on_done);
}

const Binding *
binding_add(const Binding *bindings, bool is_subquery, int id, Value value)
{
	Binding *binding = palloc_object(Binding);

	*binding = (Binding){is_subquery, id, value, bindings};
	return binding;
}

static const Binding *
find_binding(const Binding *binding, bool is_subquery, int id)
{
	while (binding &&
		   (binding->id != id || binding->is_subquery != is_subquery))
		binding = binding->next;
	return binding;
}

/* Any other real parameter may be unset, or point into a row that is gone. */
static Value
real_parameter(Origin *origin, const Param *parameter)
{
	EState		  *estate = origin->estate;
	NullableDatum  real;
	const SubPlan *init_plan = init_plan_of(estate, parameter->paramid);
	int16		   length;
	bool		   by_value;

	if (!bms_is_member(parameter->paramid, origin->set_parameters) &&
		(init_plan == NULL ||
		 exec_subplan_get_plan(estate->es_plannedstmt, init_plan)->extParam !=
			 NULL))
		return UNKNOWN_VALUE;

	if (!executor_parameter(estate, parameter->paramid, &real))
	{
		origin->awaited_parameter = parameter->paramid;
		forecaster_raise_doubt(origin->forecaster, &origin->doubt);
		return UNKNOWN_VALUE;
	}
	get_typlenbyval(parameter->paramtype, &length, &by_value);
	return value_copy(real.value, real.isnull, by_value, length);
}

static Value
parameter_value(const PeekedRow *row, const Param *parameter)
{
	const Binding *binding = find_binding(row->bindings, false,
										  parameter->paramid);

	if (parameter->paramkind != PARAM_EXEC)
		return UNKNOWN_VALUE;
	return binding ? binding->value :
					 real_parameter(row->run->origin, parameter);
}

/* NULL unless the row is a scan's, and is known. */
static TupleDesc
descriptor_of_scanned(const PeekedRow *row)
{
	if (row->tuple)
		return RelationGetDescr(
			((ScanState *) row->stage->node)->ss_currentRelation);
	return row->stored ? row->stored->descriptor : NULL;
}

static Value
system_column(PeekedRow *row, AttrNumber column)
{
	ItemPointer tid = row->tuple ? &row->tuple->t_self : &row->stored->tid;

	if (!ItemPointerIsValid(tid) || IsA(row->stage->node, ModifyTableState))
		return UNKNOWN_VALUE;
	if (column == SelfItemPointerAttributeNumber)
		return KNOWN_VALUE(PointerGetDatum(tid), false);
	if (column == TableOidAttributeNumber &&
		((ScanState *) row->stage->node)->ss_currentRelation)
		return KNOWN_VALUE(
			ObjectIdGetDatum(RelationGetRelid(
				((ScanState *) row->stage->node)->ss_currentRelation)),
			false);
	return UNKNOWN_VALUE;
}

static Value
stored_column(const PeekedRow *row, TupleDesc descriptor, AttrNumber column)
{
	Value value = {.is_known = true};

	if (row->tuple == NULL)
		return *row_column(row->stored, column);
	value.datum = heap_getattr(row->tuple, column, descriptor, &value.isnull);
	return value;
}

/* An index may store another type than its column has, and a WITH query's rows come from below. */
static Value
scanned_column(PeekedRow *row, const Var *var)
{
	TupleDesc  descriptor = descriptor_of_scanned(row);
	PeekedRow *below = row->outer;

	if (descriptor == NULL && below && !IsA(row->stage->node, ModifyTableState))
		descriptor = ExecGetResultType(below->stage->node);
	if (descriptor == NULL || var->varattno == InvalidAttrNumber)
		return UNKNOWN_VALUE;
	if (var->varattno < 0)
		return row->tuple || row->stored ? system_column(row, var->varattno) :
										   UNKNOWN_VALUE;
	if (var->varattno > descriptor->natts ||
		TupleDescAttr(descriptor, var->varattno - 1)->atttypid != var->vartype)
		return UNKNOWN_VALUE;
	return row->tuple || row->stored ?
			   stored_column(row, descriptor, var->varattno) :
			   peeked_row_column(below, var->varattno);
}

static Value
variable_value(PeekedRow *row, const Var *var)
{
	PeekedRow *input = var->varno == OUTER_VAR ? row->outer : row->inner;

	if (var->varno != OUTER_VAR && var->varno != INNER_VAR)
		return scanned_column(row, var);
	if (var->varno == INNER_VAR && row->inner_is_null)
		return KNOWN_VALUE((Datum) 0, true);
	return input ? peeked_row_column(input, var->varattno) : UNKNOWN_VALUE;
}

Value
peeked_row_operand(PeekedRow *row, const Expr *operand)
{
	const Binding *result;

	switch (nodeTag(operand))
	{
		case T_Var:
			return variable_value(row, (const Var *) operand);
		case T_Param:
			return parameter_value(row, (const Param *) operand);
		case T_Aggref:
			return row->aggregates ?
					   row->aggregates[((const Aggref *) operand)->aggno] :
					   UNKNOWN_VALUE;
		default:
			result = find_binding(
				row->bindings, true,
				castNode(SubPlan, unconstify(Expr *, operand))->plan_id);
			return result ? result->value : UNKNOWN_VALUE;
	}
}

static Value
read_operand(const Operands *operands, const Expr *operand)
{
	return peeked_row_operand((PeekedRow *) operands, operand);
}

static Value
real_outer_column(const NestLoopState *join, AttrNumber column)
{
	TupleTableSlot				*slot = nested_loop_outer_row(join);
	const FormData_pg_attribute *attribute;
	Datum						 datum;
	bool						 isnull;

	if (slot == NULL || column < 1 || column > slot->tts_tupleDescriptor->natts)
		return UNKNOWN_VALUE;
	attribute = TupleDescAttr(slot->tts_tupleDescriptor, column - 1);
	datum = slot_getattr(slot, column, &isnull);
	return value_copy(datum, isnull, attribute->attbyval, attribute->attlen);
}

/* A column of what the row's node would return. */
Value
peeked_row_column(PeekedRow *row, AttrNumber column)
{
	List	*target_list = row->stage->node->plan->targetlist;
	Formula *formula;

	if (row->real_outer_of)
		return real_outer_column(row->real_outer_of, column);
	if (column < 1 || column > list_length(target_list))
		return UNKNOWN_VALUE;
	if (row->output)
		return *row_column(row->output, column);

	check_stack_depth();
	formula = stage_column(row->stage, column);
	if (IsA(list_nth_node(TargetEntry, target_list, column - 1)->expr, Var))
		return peeked_row_evaluate(row, formula);

	/* Nested expressions could otherwise take exponential time. */
	if (row->computed == NULL)
		row->computed = palloc0_array(Value, list_length(target_list));
	if (!row->computed[column - 1].is_known &&
		!row->computed[column - 1].isnull)
	{
		row->computed[column - 1] = peeked_row_evaluate(row, formula);
		row->computed[column - 1].isnull |= !row->computed[column - 1].is_known;
	}
	return row->computed[column - 1];
}

static List *
add_varlena(List *pointers, Value value)
{
	return value.is_known && !value.isnull ?
			   lappend(pointers, DatumGetPointer(value.datum)) :
			   pointers;
}

/* The values of a column of variable length, or all such values of a whole row. */
List *
peeked_row_varlenas(PeekedRow *row, const Var *column)
{
	TupleDesc descriptor = descriptor_of_scanned(row);
	List	 *pointers = NIL;

	if (column->varattno != InvalidAttrNumber)
		return add_varlena(NIL, variable_value(row, column));

	for (int i = 0; descriptor && i < descriptor->natts; i++)
	{
		if (TupleDescAttr(descriptor, i)->attlen == -1)
			pointers = add_varlena(pointers,
								   stored_column(row, descriptor,
												 (AttrNumber) (i + 1)));
	}
	return pointers;
}

/* All columns at once. */
Row *
peeked_row_output(PeekedRow *row)
{
	Row *output = row->output ?
					  row->output :
					  row_unknown(ExecGetResultType(row->stage->node));

	for (int i = 0; output != row->output && i < output->descriptor->natts; i++)
		output->values[i] = peeked_row_column(row, (AttrNumber) (i + 1));
	return output;
}

PeekedRow *
peeked_row_create(Stage *stage, DryRun *run)
{
	PeekedRow *row = palloc_object(PeekedRow);

	*row = (PeekedRow){{read_operand, run->origin->estate->es_param_list_info,
						run->must_not_leak},
					   stage,
					   run,
					   run->bindings,
					   run->is_guess,
					   run->grace,
					   .next_clause = stage->rechecks};
	return row;
}

void
peeked_row_inherit(PeekedRow *row, const PeekedRow *input)
{
	row->is_guess |= input->is_guess;
	row->operands.must_not_leak |= input->operands.must_not_leak;
	row->grace = Max(row->grace, input->grace);
}

/* The row that a node makes of one from its outer child, or its only one. */
PeekedRow *
peeked_row_above(PeekedRow *input, Stage *stage, DryRun *run)
{
	PeekedRow *row = peeked_row_create(stage, run);

	row->outer = input;
	peeked_row_inherit(row, input);
	return row;
}

/* The real row may not exist, or may be one that the user is not allowed to see. */
void
peeked_row_doubt(PeekedRow *row)
{
	row->is_guess = true;
	row->operands.must_not_leak |= row->run->origin->has_hidden_rows;
}
