/*
 * tuplestores.c
 *	  Reads on in the tuplestores of a scan, without moving the scan.
 *
 * We add a read pointer of our own, as a second scan of a WITH query does, and
 * select the scan's again after each row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/tuplestore.h"

#include "core/tuplestores.h"
#include "tuning.h"

/* As in nodeFunctionscan.c, which keeps it to itself. */
typedef struct FunctionScanPerFuncState
{
	SetExprState	*call;
	TupleDesc		 descriptor;
	int				 column_count;
	Tuplestorestate *store;
	int64			 row_count;
	TupleTableSlot	*slot;
} FunctionScanPerFuncState;

typedef struct StoreCursor
{
	Tuplestorestate *store; /* NULL until we have a read pointer in it */
	int				 own_pointer;
	int				 scans_pointer;
	TupleTableSlot	*slot;
} StoreCursor;

struct StoreReader
{
	ScanState  *scan;
	bool		is_exhausted;
	int			count;
	StoreCursor cursors[FLEXIBLE_ARRAY_MEMBER];
};

/* Whether the structure above is the server's, as far as its contents can tell. */
static bool
is_as_declared(const FunctionScanState *scan)
{
	foreach_node(RangeTblFunction, function,
				 ((FunctionScan *) scan->ss.ps.plan)->functions)
	{
		const FunctionScanPerFuncState *state =
			&scan->funcstates[foreach_current_index(function)];

		if (state->column_count != function->funccolcount ||
			(state->slot == NULL) != scan->simple ||
			state->call->expr != (Expr *) function->funcexpr)
			return false;
	}
	return true;
}

StoreReader *
store_reader_create(ScanState *scan)
{
	const FunctionScanState *functions = IsA(scan, FunctionScanState) ?
											 (FunctionScanState *) scan :
											 NULL;
	int						 count = functions == NULL		   ? 1 :
									 is_as_declared(functions) ? functions->nfuncs :
																 0;
	StoreReader				*reader =
		palloc0(offsetof(StoreReader, cursors) + sizeof(StoreCursor) * count);

	reader->scan = scan;
	reader->count = count;
	for (int i = 0; i < count; i++)
	{
		TupleDesc descriptor = functions ?
								   functions->funcstates[i].descriptor :
								   scan->ss_ScanTupleSlot->tts_tupleDescriptor;

		reader->cursors[i].slot =
			MakeSingleTupleTableSlot(CreateTupleDescCopy(descriptor),
									 &TTSOpsMinimalTuple);
	}
	return reader;
}

static Tuplestorestate *
store_of(const ScanState *scan, int position, int *pointer)
{
	*pointer = 0;
	switch (nodeTag(scan))
	{
		case T_FunctionScanState:
			return ((const FunctionScanState *) scan)
				->funcstates[position]
				.store;
		case T_CteScanState:
			*pointer = ((const CteScanState *) scan)->readptr;
			return ((const CteScanState *) scan)->leader->cte_table;
		case T_NamedTuplestoreScanState:
			*pointer = ((const NamedTuplestoreScanState *) scan)->readptr;
			return ((const NamedTuplestoreScanState *) scan)->relation;
		default:
			return castNode(WorkTableScanState, unconstify(ScanState *, scan))
				->rustate->working_table;
	}
}

/*
 * A store cannot give a read pointer back, and visits each as it adds a row.  So
 * after many rescans that have kept the store, we add no more.
 */
static bool
seek_cursor(StoreReader *reader, int position)
{
	StoreCursor		*cursor = &reader->cursors[position];
	Tuplestorestate *store = store_of(reader->scan, position,
									  &cursor->scans_pointer);

	if (store == NULL)
		return false;
	if (cursor->store != store)
	{
		cursor->own_pointer = tuplestore_alloc_read_pointer(store, 0);
		cursor->store = store;
		reader->is_exhausted = cursor->own_pointer > MAX_KEYS_AHEAD;
	}
	tuplestore_copy_read_pointer(store, cursor->scans_pointer,
								 cursor->own_pointer);
	return true;
}

bool
store_reader_seek(StoreReader *reader)
{
	for (int i = 0; i < reader->count; i++)
	{
		if (reader->is_exhausted || !seek_cursor(reader, i))
			return false;
	}
	return reader->count > 0;
}

/* An error in here would leave the scan with our pointer, so it must not be dropped. */
static bool
fetch(StoreCursor *cursor)
{
	ErrorContextCallback *callbacks = error_context_stack;
	MemoryContext caller = MemoryContextSwitchTo(cursor->slot->tts_mcxt);
	bool		  found;

	error_context_stack = NULL;
	tuplestore_select_read_pointer(cursor->store, cursor->own_pointer);
	found = tuplestore_gettupleslot(cursor->store, true, false, cursor->slot);
	tuplestore_select_read_pointer(cursor->store, cursor->scans_pointer);
	error_context_stack = callbacks;
	MemoryContextSwitchTo(caller);
	return found;
}

/* NULL at the end.  An ordinality column stays unknown. */
Row *
store_reader_next(StoreReader *reader)
{
	Row *row = row_unknown(reader->scan->ss_ScanTupleSlot->tts_tupleDescriptor);
	int	 column = 0;
	bool found_any = false;

	for (int i = 0; i < reader->count; i++)
	{
		StoreCursor *cursor = &reader->cursors[i];
		const Row	*part = fetch(cursor) ? row_from_slot(cursor->slot) : NULL;
		int			 width = IsA(reader->scan, FunctionScanState) ?
								 ((FunctionScanState *) reader->scan)
							 ->funcstates[i]
							 .column_count :
								 row->descriptor->natts;

		for (int j = 0; j < width; j++)
			row->values[column++] = part ? part->values[j] :
										   KNOWN_VALUE((Datum) 0, true);
		found_any |= part != NULL;
		ExecClearTuple(cursor->slot);
	}
	return found_any ? row : NULL;
}

void
store_reader_forget(StoreReader *reader)
{
	for (int i = 0; i < reader->count; i++)
		reader->cursors[i].store = NULL;
}
