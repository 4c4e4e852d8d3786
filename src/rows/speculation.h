/*
 * speculation.h
 *	  Bounds the work that goes into rows which the query may never ask for.
 */
#ifndef PREFETCH_SCAN_SPECULATION_H
#define PREFETCH_SCAN_SPECULATION_H

#include "nodes/execnodes.h"
#include "reader/observe.h"

typedef struct Speculation Speculation;

typedef struct Work
{
	int64 pages; /* read into shared buffers */
	int64 nanoseconds;
} Work;

/* The statement's budget. */
extern Speculation *speculation_of(EState *estate);
extern Work			speculation_room(const Speculation *speculation);
extern void			speculation_charge(Speculation *speculation, Work work);
extern void			speculation_refund(Speculation *speculation, Work work);

/* A search for one row, which gives up when it has used its allowance. */
typedef struct RowSearch
{
	PlanState *source;	  /* from speculation_prepare() */
	bool	   is_forced; /* then hits count as reads, and time is free */
	Work	   allowance;

	Work			  start;
	int64			  touched_at_start;
	int64			  pages_touched;
	struct RowSearch *enclosing;
} RowSearch;

extern PlanState *speculation_prepare(PlanState *node);
extern void		  speculation_begin_search(Speculation *speculation,
										   RowSearch   *search);
extern Work speculation_end_search(Speculation *speculation, RowSearch *search,
								   bool found);

/* After a node has returned no row: was that a pause, rather than its end? */
extern bool speculation_take_pause(Speculation *speculation);
extern void speculation_pass_pause_on(Speculation *speculation);

#endif
