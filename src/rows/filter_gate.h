/*
 * filter_gate.h
 *	  Stops a scan or a join between finding a row and returning it.
 */
#ifndef PREFETCH_SCAN_FILTER_GATE_H
#define PREFETCH_SCAN_FILTER_GATE_H

#include "query/intercept.h"
#include "rows/row_slots.h"

typedef struct FilterGate FilterGate;

typedef enum GateResult
{
	GATE_NO_ROW,  /* the node returned none */
	GATE_PASSED,  /* a row passed the test, and has not been projected */
	GATE_STOPPED, /* on request, after a row that did not pass */
} GateResult;

/* Either function may be NULL: for the node's own filters, and for "never". */
typedef struct GateOrders
{
	bool (*test)(void *argument, ExprContext *context);
	bool (*should_stop)(void *argument);
	void *argument;
} GateOrders;

extern bool		   filter_gate_fits(const PlanState *node);
extern FilterGate *filter_gate_create(Interceptor *interceptor,
									  bool		   covers_join_filter);

extern GateResult filter_gate_next(FilterGate *gate, const GateOrders *orders,
								   RowSlots *row);

/* For a test function. */
extern void		filter_gate_forget_row(FilterGate *gate);
extern RowSlots filter_gate_row_at_hand(const FilterGate *gate);

/* What the node would have gone on to do, for that row or a copy of it. */
extern bool			   filter_gate_test(FilterGate *gate, const RowSlots *row);
extern TupleTableSlot *filter_gate_project(FilterGate	  *gate,
										   const RowSlots *row);

#endif
