/*
 * reorder.c
 *	  Restores exact order to a scan whose index only bounds the distances.
 *
 * A row waits until the index's bound has caught up with its true distance.
 * Rows at equal distances leave in an order that depends on the shape of the
 * heap, so this has to use a pairing heap, and use it when stock would.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "executor/executor.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/sortsupport.h"

#include "scan/reorder.h"

typedef struct Ordering
{
	ExprState	   *expression;
	SortSupportData sort;
	int16			length;
	bool			by_value;
} Ordering;

typedef struct Distances
{
	Datum *values;
	bool  *nulls;
} Distances;

typedef struct WaitingRow
{
	pairingheap_node link;
	HeapTuple		 tuple;
	Distances		 distances;
} WaitingRow;

struct Reorder
{
	ScanState	*node;
	int			 count;
	Ordering	*orderings;
	pairingheap *waiting;
	int64		 waiting_rows;
	Distances	 bound; /* of the entry last consumed, not last read */
	Distances	 exact;
	bool		 scan_ended;
};

static int
compare_distances(const Reorder *reorder, Distances a, Distances b)
{
	int order = 0;

	for (int i = 0; i < reorder->count && order == 0; i++)
	{
		SortSupport sort = &reorder->orderings[i].sort;

		/* Nulls come last and, as on stock, two of them end the comparison. */
		if (a.nulls[i] || b.nulls[i])
			return (int) a.nulls[i] - (int) b.nulls[i];
		order = sort->comparator(a.values[i], b.values[i], sort);
	}
	return order;
}

static inline Distances
distances_of(const pairingheap_node *link)
{
	return pairingheap_const_container(WaitingRow, link, link)->distances;
}

static int
nearest_on_top(const pairingheap_node *a, const pairingheap_node *b,
			   void *reorder)
{
	return compare_distances(reorder, distances_of(b), distances_of(a));
}

Reorder *
reorder_create(ScanState *node, const IndexPlan *plan)
{
	Reorder *reorder = palloc0_object(Reorder);

	reorder->node = node;
	reorder->count = list_length(plan->orderings);
	reorder->orderings = palloc0_array(Ordering, reorder->count);
	reorder->waiting = pairingheap_allocate(nearest_on_top, reorder);
	reorder->exact = (Distances){palloc_array(Datum, reorder->count),
								 palloc_array(bool, reorder->count)};
	for (int i = 0; i < reorder->count; i++)
	{
		Ordering *ordering = &reorder->orderings[i];
		Node	 *expression = list_nth(plan->orderings, i);

		ordering->expression = ExecInitExpr((Expr *) expression, &node->ps);
		ordering->sort.ssup_cxt = CurrentMemoryContext;
		ordering->sort.ssup_collation = exprCollation(expression);
		PrepareSortSupportFromOrderingOp(list_nth_oid(plan->ordering_operators,
													  i),
										 &ordering->sort);
		get_typlenbyval(exprType(expression), &ordering->length,
						&ordering->by_value);
	}
	return reorder;
}

static void
put_aside(Reorder *reorder, Distances distances)
{
	MemoryContext caller =
		MemoryContextSwitchTo(reorder->node->ps.state->es_query_cxt);
	WaitingRow *row = palloc(sizeof(WaitingRow) +
							 reorder->count * (sizeof(Datum) + sizeof(bool)));

	row->tuple = ExecCopySlotHeapTuple(reorder->node->ss_ScanTupleSlot);
	row->distances.values = (Datum *) (row + 1);
	row->distances.nulls = (bool *) (row->distances.values + reorder->count);
	for (int i = 0; i < reorder->count; i++)
	{
		const Ordering *ordering = &reorder->orderings[i];

		row->distances.nulls[i] = distances.nulls[i];
		if (!distances.nulls[i])
			row->distances.values[i] = datumCopy(distances.values[i],
												 ordering->by_value,
												 ordering->length);
	}
	pairingheap_add(reorder->waiting, &row->link);
	reorder->waiting_rows++;
	MemoryContextSwitchTo(caller);
}

static HeapTuple
take_nearest(Reorder *reorder)
{
	WaitingRow *row =
		pairingheap_container(WaitingRow, link,
							  pairingheap_remove_first(reorder->waiting));
	HeapTuple tuple = row->tuple;

	for (int i = 0; i < reorder->count; i++)
	{
		if (!row->distances.nulls[i] && !reorder->orderings[i].by_value)
			pfree(DatumGetPointer(row->distances.values[i]));
	}
	pfree(row);
	reorder->waiting_rows--;
	return tuple;
}

/* Is a waiting row nearer than this (> 0), as near (0), or is none (< 0)? */
static int
compare_with_nearest(const Reorder *reorder, Distances distances)
{
	if (reorder->waiting_rows == 0)
		return -1;
	return compare_distances(reorder, distances,
							 distances_of(pairingheap_first(reorder->waiting)));
}

/* Works out the true distances; returns whether the index had them right. */
static bool
recompute_distances(Reorder *reorder)
{
	ExprContext *context = reorder->node->ps.ps_ExprContext;
	int			 order;

	ResetExprContext(context);
	context->ecxt_scantuple = reorder->node->ss_ScanTupleSlot;
	for (int i = 0; i < reorder->count; i++)
		reorder->exact.values[i] =
			ExecEvalExprSwitchContext(reorder->orderings[i].expression, context,
									  &reorder->exact.nulls[i]);
	order = compare_distances(reorder, reorder->exact, reorder->bound);
	if (order < 0)
		elog(ERROR, "index returned tuples in wrong order");
	return order == 0;
}

TupleTableSlot *
reorder_next(Reorder *reorder, NextRowFunction next_row)
{
	TupleTableSlot *slot = reorder->node->ss_ScanTupleSlot;

	while (!reorder->scan_ended &&
		   compare_with_nearest(reorder, reorder->bound) < 0)
	{
		IndexScanDesc report;
		Distances	  distances;

		CHECK_FOR_INTERRUPTS();
		report = next_row(reorder->node);
		if (report == NULL)
		{
			reorder->scan_ended = true;
			break;
		}

		reorder->bound = (Distances){report->xs_orderbyvals,
									 report->xs_orderbynulls};
		distances = report->xs_recheckorderby ? reorder->exact : reorder->bound;
		if ((!report->xs_recheckorderby || recompute_distances(reorder)) &&
			compare_with_nearest(reorder, distances) <= 0)
			return slot;
		put_aside(reorder, distances);
	}

	if (reorder->waiting_rows == 0)
		return ExecClearTuple(slot);
	ExecForceStoreHeapTuple(take_nearest(reorder), slot, true);
	return slot;
}

int64
reorder_waiting_rows(const Reorder *reorder)
{
	return reorder->waiting_rows;
}

void
reorder_reset(Reorder *reorder)
{
	while (reorder->waiting_rows > 0)
		heap_freetuple(take_nearest(reorder));
	reorder->scan_ended = false;
}
