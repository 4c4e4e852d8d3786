/*
 * key_source.h
 *	  What the keys of rows that are held early are for.
 *
 * held_rows.c decides when to take rows from a node early, and how many.  A key
 * source only turns each of them into probes.
 */
#ifndef PREFETCH_SCAN_KEY_SOURCE_H
#define PREFETCH_SCAN_KEY_SOURCE_H

#include "am/probe.h"
#include "query/risk.h"
#include "rows/row_slots.h"

typedef struct KeySource KeySource;

typedef struct KeyRow
{
	/*
	 * Shows the row as its scan tuple and its outer tuple, or a join's two rows.
	 * Its per-tuple memory, which is current, lasts as long as the row.
	 */
	ExprContext	   *context;
	const RowSlots *slots;
	void		  **note; /* may be set, and comes back in next_row() */
	ProbeSet	   *probes;
	ProbeGroup	   *group;
	bool			is_certain; /* stock would get to it, too */
	int64			max_pages;	/* that its probes should ask for */
} KeyRow;

typedef struct KeySourceOps
{
	bool has_label; /* as in HintMethods */

	/*
	 * At the first miss, in the query's memory context.  Returns NULL, or why
	 * there will be no look-ahead, for EXPLAIN.
	 */
	const char *(*prepare)(KeySource *source);

	/* Begins the row's probes, and returns how many pages it expects them to read. */
	int64 (*probe_row)(KeySource *source, const KeyRow *row);

	/*
	 * Unless NULL: the last row has been dealt with.  This held row follows, or
	 * none.  Memory that it takes is freed with the row.
	 */
	void (*next_row)(KeySource *source, const RowSlots *row);

	/* Unless NULL: how many of the early conditions come before this row's keys? */
	int (*conditions_before_keys)(KeySource *source, const RowSlots *row);
} KeySourceOps;

/* Where rows are taken from a node. */
typedef enum HoldPoint
{
	HOLD_OUTPUT,	   /* as it returns them */
	HOLD_AFTER_FILTER, /* before its projection; needs filter_gate_fits() */
	HOLD_IN_FILTER,	   /* after the first conditions of its filter; likewise */
} HoldPoint;

struct KeySource
{
	const KeySourceOps *ops;
	HoldPoint			point;

	/* For HOLD_IN_FILTER. */
	List *early_conditions;	  /* run early, and again with the whole filter */
	bool  covers_join_filter; /* they are the first of an inner join's */
	bool
		is_seldom_needed; /* so a filter that rejects all rows is not watched */

	int max_rows; /* that are worth holding at present; 0 for no such limit */

	List *
		alarm_nodes; /* in which a miss shows that look-ahead may be worth it */

	/* For prepare() to set. */
	Risk	   risk;   /* of working out the keys early */
	Bitmapset *params; /* executor parameters that the keys read */

	/*
	 * For probe_row() to keep its ProbeTargets in, allocated with its ProbeSet.
	 * It is set back to NULL when the set is freed.
	 */
	void		 *targets;
	MemoryContext target_memory;
};

/*
 * Call while the executor starts.  EXPLAIN shows the counters at the host.
 * Returns false if another source has the node's filter or projection.
 */
extern bool hold_rows(PlanState *node, PlanState *host, KeySource *source);

#endif
