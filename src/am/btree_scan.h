/*
 * btree_scan.h
 *	  All that we know of a B-tree scan's private state.
 */
#ifndef PREFETCH_SCAN_BTREE_SCAN_H
#define PREFETCH_SCAN_BTREE_SCAN_H

#include "access/genam.h"
#include "access/skey.h"

#include "am/queued_tid.h"

/* A leaf that the scan has left while some of its entries were still queued. */
typedef struct HeldLeaf
{
	struct HeldLeaf *next;
	uint64			 end;	 /* the queue position after its last entry */
	char			*tuples; /* for an index-only scan */

	/* The rest is private. */
	BlockNumber			  block;
	XLogRecPtr			  lsn;
	Buffer				  pin;
	int					  item_count;
	int					  dead_count;
	struct BTScanPosItem *dead;
} HeldLeaf;

/* A scan's keys, as preprocessed. */
typedef struct BTreeScanKeys
{
	ScanKey keys;
	int		count;
	int		arrays; /* = ANY lists and skipped columns */

	/* The first of those, if it is a list. */
	ScanKey list_key;
	Datum  *elements; /* in index order */
	int		element_count;
	int		current_element;
} BTreeScanKeys;

/* The leaf that the scan is on. */
extern BlockNumber btree_current_leaf(IndexScanDesc scan);
extern char		  *btree_current_tuples(IndexScanDesc scan);
extern void		   btree_consume(IndexScanDesc scan, ScanDirection direction,
								 int count);
extern void		   btree_mark_dead(IndexScanDesc scan, int item);
extern void		   btree_collect_prior_kill(IndexScanDesc scan);

/* Leaves behind it. */
extern bool		 btree_can_hold_leaf(IndexScanDesc scan);
extern HeldLeaf *btree_hold_leaf(IndexScanDesc scan);
extern void		 held_leaf_mark_dead(HeldLeaf *leaf, const QueuedTid *entry);
extern void		 held_leaf_unpin(HeldLeaf *leaf, IndexScanDesc scan);
extern void		 held_leaf_release(HeldLeaf *leaf, IndexScanDesc scan);

/* Where it goes next. */
extern bool			 btree_will_descend(IndexScanDesc scan);
extern BTreeScanKeys btree_scan_keys(IndexScanDesc scan);

#endif
