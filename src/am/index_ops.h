/*
 * index_ops.h
 *	  What look-ahead may do with each kind of index.
 *
 * The layers above never ask which access method they have.  They consult its
 * IndexAm, whose functions live in the only files that know that method's
 * pages and private scan state.
 */
#ifndef PREFETCH_SCAN_INDEX_OPS_H
#define PREFETCH_SCAN_INDEX_OPS_H

#include "access/genam.h"

#include "am/queued_tid.h"
#include "counters.h"

/*
 * Copies entries that a scan already holds for its current page, without moving
 * the scan.  Stores up to "count" of them, the first "skip" places past the one
 * last returned, and returns how many it stored.
 */
typedef int (*PeekFunction)(IndexScanDesc scan, ScanDirection direction,
							int skip, QueuedTid *entries, int count);

/*
 * A leaf that the scan has left while some of its entries were still queued.
 * An access method extends this with what it needs to mark them dead later.
 */
typedef struct HeldLeaf
{
	char *tuples; /* for an index-only scan */

	/* For the queue's use. */
	struct HeldLeaf *next;
	uint64			 end; /* the queue position after its last entry */
} HeldLeaf;

/* Lets a scan run whole leaves ahead of the consumer of its entries. */
typedef struct LeafOps
{
	/* The leaf that the scan is on, which is InvalidBlockNumber if none. */
	BlockNumber (*current_leaf)(IndexScanDesc scan);
	char *(*current_tuples)(IndexScanDesc scan);
	void (*consume)(IndexScanDesc scan, ScanDirection direction, int count);
	void (*mark_dead)(IndexScanDesc scan, int item);
	void (*collect_prior_kill)(IndexScanDesc scan);

	/* Leaves behind it. */
	bool (*can_hold)(IndexScanDesc scan);
	HeldLeaf *(*hold)(IndexScanDesc scan);
	void (*mark_held_dead)(HeldLeaf *leaf, const QueuedTid *entry);
	void (*unpin_held)(HeldLeaf *leaf, IndexScanDesc scan);
	void (*release_held)(HeldLeaf *leaf, IndexScanDesc scan);
} LeafOps;

/* One Bitmap Index Scan, for as long as its statement runs. */
typedef struct BitmapSearch
{
	IndexScanDesc scan;
	Relation	  heap;
	Counters	 *counters;
	void		 *state; /* the access method's; NULL at first */
} BitmapSearch;

typedef struct IndexAm
{
	bool can_go_backward;
	bool can_mark_position;
	bool has_btree_strategies; /* its keys are <, <=, =, >= and > */
	bool never_rechecks;
	bool reports_distances; /* fills xs_orderbyvals in an ordered scan */

	/*
	 * NULL if the scan keeps no list for its page, as none does that is ordered
	 * by distance.  Entries are then pulled early with index_getnext_tid(),
	 * which is sound only for scans that never mark entries dead.
	 */
	PeekFunction peek;
	bool		 takes_predicate_locks; /* on the index pages that it reads */

	/*
	 * Does what amgetbitmap does, and may call it, with the index's pages read
	 * ahead; NULL to leave that call alone.  It runs in the query's memory
	 * context, once for each rescan or array element, and keeps no pins.
	 */
	int64 (*fill_bitmap)(BitmapSearch *search, TIDBitmap *bitmap);

	const LeafOps		  *leaves; /* NULL if it cannot mark entries late */
	const struct ProbeOps *probe;  /* NULL if it cannot be searched for hints */

	/* For the index's own pages, unless its leaves are followed; may be NULL. */
	const struct SearchHintOps *search_hints;
} IndexAm;

#endif
