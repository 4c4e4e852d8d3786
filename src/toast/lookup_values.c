/*
 * lookup_values.c
 *	  The out-of-line values that an inner scan opens for the rows that it finds.
 *
 * In "JOIN docs ON id = doc_id WHERE body @> ...", the scan of docs opens a value
 * for each key, and has no second row to look ahead to.  So the probe for a key
 * goes on from the table page to the value's first page of chunks.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"

#include "toast/chunk_probes.h"
#include "toast/lookup_values.h"
#include "toast/opened_columns.h"

typedef struct LookupValues
{
	ProbeSet *probes;
	TupleDesc row_type;
	List	 *columns;
} LookupValues;

static void
probe_values(void *argument, ProbeGroup *group, HeapTuple row)
{
	LookupValues *lookup = argument;

	foreach_node(Var, column, lookup->columns)
	{
		OutOfLineValue value;
		bool		   is_null = true;
		Datum		   datum = 0;

		if (column->varattno > 0)
			datum = heap_getattr(row, column->varattno, lookup->row_type,
								 &is_null);
		if (!is_null && out_of_line_value(datum, &value))
			chunk_probe_run(lookup->probes, &value, EXTERN_TUPLES_PER_PAGE);
	}
}

/* For a new target, which stands for the scan of a table. */
void
lookup_values_follow(ProbeTarget *target, ScanState *scan, ProbeSet *probes,
					 MemoryContext set_memory)
{
	const Plan	 *plan = scan->ps.plan;
	MemoryContext caller;
	List		 *columns;

	/* Looking at a row would take a predicate lock that stock may not. */
	if (!plan_has_mark(scan->ps.state->es_plannedstmt->planTree, MARK_TOAST) ||
		IsolationIsSerializable())
		return;
	caller = MemoryContextSwitchTo(set_memory);

	/* Only the first condition is certain to see every row. */
	columns = columns_opened_by(plan->qual ? linitial(plan->qual) :
											 (Node *) plan->targetlist)
				  .always;
	if (columns != NIL)
	{
		LookupValues *lookup = palloc_object(LookupValues);

		*lookup = (LookupValues){probes,
								 RelationGetDescr(scan->ss_currentRelation),
								 columns};
		probe_target_follow_rows(target, scan->ps.state->es_snapshot,
								 probe_values, lookup);
	}
	MemoryContextSwitchTo(caller);
}
