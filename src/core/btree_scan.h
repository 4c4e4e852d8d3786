/*
 * btree_scan.h
 *	  All that we know of a B-tree scan's private state.
 */
#ifndef PREFETCH_SCAN_BTREE_SCAN_H
#define PREFETCH_SCAN_BTREE_SCAN_H

#include "access/genam.h"
#include "access/skey.h"
#include "access/xlogdefs.h"

#include "am/index_ops.h"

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

extern const LeafOps btree_leaf_ops;

extern int btree_peek(IndexScanDesc scan, ScanDirection direction, int skip,
					  QueuedTid *entries, int count);
extern BlockNumber btree_current_leaf(IndexScanDesc scan);
extern int btree_add_leaf_to_bitmap(IndexScanDesc scan, TIDBitmap *bitmap);

/* Where the scan goes next. */
extern bool			 btree_will_descend(IndexScanDesc scan);
extern BTreeScanKeys btree_scan_keys(IndexScanDesc scan);

#endif
