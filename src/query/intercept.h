/*
 * intercept.h
 *	  Lets look-ahead stand between a stock node and the parent that calls it.
 */
#ifndef PREFETCH_SCAN_INTERCEPT_H
#define PREFETCH_SCAN_INTERCEPT_H

#include "nodes/execnodes.h"

/* A node's interceptors are stacked in this order, from the node outwards. */
typedef enum InterceptLayer
{
	LAYER_NODE,		  /* helps the node itself, and keeps no rows */
	LAYER_PAUSE,	  /* ends a speculative search for a row */
	LAYER_UNFILTERED, /* holds rows that the node has yet to filter and project */
	LAYER_OUTPUT,	  /* holds the node's result rows */
	LAYER_OBSERVE,	  /* sees what the parent takes */
} InterceptLayer;

typedef struct Interceptor Interceptor;

/* The owner embeds this in its own state, and sets the first three fields. */
struct Interceptor
{
	InterceptLayer layer;
	TupleTableSlot *(*next_row)(Interceptor *self);

	/*
	 * Called, unless NULL, just before the node is rescanned, if it has been
	 * asked for a row since the last time.
	 */
	void (*rescan)(Interceptor *self);

	int held_rows; /* that it has taken from the node and not yet passed on */

	PlanState	   *node;
	uint64			order; /* within a layer, later ones are further out */
	Interceptor	   *inner;
	ExecProcNodeMtd stock;
};

/* Any time will do; it sees the calls that begin later. */
extern void intercept(PlanState *node, Interceptor *interceptor);

/* From now on the node's rows pass it by.  It may still finish its current call. */
extern bool intercept_withdraw(Interceptor *interceptor);

/* A NodeVisitor, for when a parallel plan has been set up. */
extern void intercept_again(PlanState *node, PlanState *parent);

/* What the node would return without this interceptor and those outside it. */
static inline TupleTableSlot *
interceptor_call_inner(Interceptor *self)
{
	return self->inner ? self->inner->next_row(self->inner) :
						 self->stock(self->node);
}

#endif
