/*
 * row_source.h
 *	  Yields an index scan's visible rows, looking ahead once that pays.
 */
#ifndef PREFETCH_SCAN_ROW_SOURCE_H
#define PREFETCH_SCAN_ROW_SOURCE_H

#include "executor/instrument.h"

#include "lookahead/lookahead.h"

/* What the scan's owner can say, and is only asked once the scan proves long or cold. */
typedef struct RowSourceOwner
{
	void (*begin_lookahead)(void *owner);
	int64 (*rows_wanted)(void *owner); /* PG_INT64_MAX if unknown */
} RowSourceOwner;

typedef struct RowSource
{
	/* The owner sets these, then calls row_source_init(). */
	IndexScanDesc		  scan;
	IndexKind			  kind;
	TidSource			  tids;
	TupleTableSlot		 *heap_slot;
	Instrumentation		 *instrument;
	Counters			 *counters;
	const RowSourceOwner *methods;
	void				 *owner;

	bool skipped_heap; /* the latest row rests on the visibility map */

	/* The rest is private. */
	VisibilityMap map;
	ReadPolicy	  policy;
	Lookahead	 *lookahead; /* NULL until first needed */
	bool		  queued;
	bool		  serializable;
	bool		  counted;	   /* among the scans that looked ahead */
	bool		  missed;	   /* so the queue should start at once */
	int			  countdown;   /* direct entries left before the queue starts */
	uint64		  used_before; /* counters->heap.used when this scan began */
	uint64		  head_before; /* and the queue's position then */
} RowSource;

extern void			 row_source_init(RowSource *source);
extern IndexScanDesc row_source_next(RowSource	  *source,
									 ScanDirection direction);
extern void			 row_source_before_restore(RowSource *source);
extern void			 row_source_before_rescan(RowSource *source);
extern void			 row_source_release_pins(RowSource *source);
extern void			 row_source_end(RowSource *source);

#endif
