/*
 * table.c
 *	  A table that a write will change or refer to, as a burst sees it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/smgr.h"

#include "am/table_am.h"
#include "core/shared_buffers.h"
#include "tuning.h"
#include "writes/table.h"

typedef struct KnownFormula
{
	Expr	*expression;
	Formula *formula;
} KnownFormula;

typedef struct RowOperands
{
	Operands   operands;
	const Row *own;
	const Row *inner;
} RowOperands;

/* It, or the partitions that it leads to. */
bool
table_can_be_probed(Relation relation)
{
	return relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ?
			   !RelationUsesLocalBuffers(relation) :
			   objection_to_heap(relation) == NULL;
}

/* NULL if the table cannot be probed now. */
Table *
table_for(Burst *burst, Write *write, Oid oid)
{
	Table	*table;
	Relation relation;

	foreach_ptr(Table, known, burst->tables)
	{
		if (known->oid == oid && known->write == write)
			return known->relation ? known : NULL;
	}

	relation = burst_open(burst, oid);
	table = palloc_object(Table);
	*table = (Table){burst, write, oid,
					 relation && table_can_be_probed(relation) ? relation :
																 NULL};
	burst->tables = lappend(burst->tables, table);
	return table->relation ? table : NULL;
}

static Formula *
formula_for(Table *table, Expr *expression)
{
	KnownFormula *added;

	foreach_ptr(KnownFormula, known, table->formulas)
	{
		if (known->expression == expression)
			return known->formula;
	}
	added = palloc_object(KnownFormula);
	*added = (KnownFormula){expression, formula_create(expression)};
	table->formulas = lappend(table->formulas, added);
	return added->formula;
}

static Value
read_column(const Operands *operands, const Expr *operand)
{
	const RowOperands *rows = (const RowOperands *) operands;
	const Var		  *var = (const Var *) operand;
	const Row		  *row;

	if (!IsA(var, Var) || var->varno == OUTER_VAR)
		return UNKNOWN_VALUE;
	row = var->varno == INNER_VAR ? rows->inner : rows->own;
	if (row == NULL || var->varattno <= 0 ||
		var->varattno > row->descriptor->natts ||
		TupleDescAttr(row->descriptor, var->varattno - 1)->atttypid !=
			var->vartype)
		return UNKNOWN_VALUE;
	return *row_column(row, var->varattno);
}

/* INNER_VAR refers to the inner row.  The expression has to last as long as the burst. */
Value
table_evaluate(Table *table, Expr *expression, const Row *own, const Row *inner)
{
	RowOperands rows = {{read_column, table->write->parameters}, own, inner};

	return formula_evaluate(formula_for(table, expression), &rows.operands);
}

/* The first row at or after the TID on its page that this transaction wrote, or any. */
static Row *
row_on_page(Relation table, ItemPointer tid, TransactionId writer)
{
	BlockNumber	  block = ItemPointerGetBlockNumberNoCheck(tid);
	OffsetNumber  first = ItemPointerGetOffsetNumberNoCheck(tid);
	Buffer		  buffer = BlockNumberIsValid(block) ?
							   shared_buffers_find(table, block) :
							   InvalidBuffer;
	HeapTuple	  copy = NULL;
	HeapTupleData tuple;
	PageRoom	  room;
	int			  last;

	if (!shared_buffers_pin_loaded(buffer, table, block))
		return NULL;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	last = TransactionIdIsValid(writer) ?
			   PageGetMaxOffsetNumber(BufferGetPage(buffer)) :
			   first;
	for (int offset = first; copy == NULL && offset <= last; offset++)
	{
		if (heap_page_find_tuple(table, buffer, (OffsetNumber) offset,
								 &tuple) &&
			(!TransactionIdIsValid(writer) ||
			 HeapTupleHeaderGetXmin(tuple.t_data) == writer))
			copy = heap_copytuple(&tuple);
	}
	room = heap_page_room(buffer);
	UnlockReleaseBuffer(buffer);
	return copy ? row_from_tuple(copy, RelationGetDescr(table), room) : NULL;
}

/* The version that this statement has found or written there. */
Row *
table_row_at(const Table *table, ItemPointer tid)
{
	return row_on_page(table->relation, tid, InvalidTransactionId);
}

/*
 * The next row that this transaction has written, if there is one nearby.  The free
 * space map hands out pages in ascending order, with gaps, and the table's target
 * block is the one that was written last.
 */
Row *
table_row_stored_after(const Table *table, ItemPointer tid)
{
	ItemPointerData next = *tid;

	ItemPointerInc(&next);
	for (int pages = 0; pages < MAX_KEYS_AHEAD; pages++)
	{
		Row *row = row_on_page(table->relation, &next,
							   GetCurrentTransactionIdIfAny());

		if (row || ItemPointerGetBlockNumber(&next) ==
					   RelationGetTargetBlock(table->relation))
			return row;
		ItemPointerSet(&next, ItemPointerGetBlockNumberNoCheck(&next) + 1,
					   FirstOffsetNumber);
	}
	return NULL;
}
