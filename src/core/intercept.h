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
	LAYER_FIRST_CALL, /* does something once, before the node first runs */
	LAYER_COUNT,	  /* counts the node's rows */
	LAYER_QUEUE,   /* the only one that may take a row before it is asked for */
	LAYER_OBSERVE, /* passes on each row as it comes */
} InterceptLayer;

typedef struct Interceptor Interceptor;

/* The owner embeds this in its own state, and sets the first two fields. */
struct Interceptor
{
	InterceptLayer layer;
	TupleTableSlot *(*next_row)(Interceptor *self);

	PlanState	   *node;
	Interceptor	   *inner;
	ExecProcNodeMtd stock;
};

/* Call before the node has run. */
extern void intercept(PlanState *node, Interceptor *interceptor);

/* For LAYER_FIRST_CALL alone.  It may still finish its current call. */
extern void intercept_withdraw(Interceptor *interceptor);

/* A NodeVisitor, for when a parallel plan has been set up. */
extern void intercept_again(PlanState *node, PlanState *parent);

/* What the node would return without this interceptor and those outside it. */
static inline TupleTableSlot *
interceptor_call_inner(Interceptor *self)
{
	return self->inner ? self->inner->next_row(self->inner) :
						 self->stock(self->node);
}

/* Hears of a node's next rescan, once.  The owner embeds this too. */
typedef struct RescanListener
{
	void (*on_rescan)(struct RescanListener *self);
	PlanState *node; /* NULL unless it is listening */
} RescanListener;

extern void listen_for_rescan(RescanListener *listener, PlanState *node);

#endif
