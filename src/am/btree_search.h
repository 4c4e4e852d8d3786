/*
 * btree_search.h
 *	  Searches a B-tree for hints, without an index scan.
 */
#ifndef PREFETCH_SCAN_BTREE_SEARCH_H
#define PREFETCH_SCAN_BTREE_SEARCH_H

#include "access/nbtree.h"

#include "reader/block_reader.h"

/* A place between two entries of the index, made from a scan's keys. */
typedef struct BTreeBound
{
	ScanKey
		sources[INDEX_MAX_KEYS]; /* the scan key behind each column, if any */
	BTScanInsertData key;
} BTreeBound;

/* The part of the index that holds all of a scan's matches. */
typedef struct BTreeRange
{
	BTreeBound lower;
	BTreeBound upper;
} BTreeRange;

extern void btree_range_init(BTreeRange *range, Relation index, ScanKey keys,
							 int key_count, ScanKey list_key);
extern bool btree_range_starts_at_edge(const BTreeRange *range,
									   ScanDirection	 direction);
extern bool btree_range_uses(const BTreeRange *range, ScanKey key);
extern void btree_range_set_argument(BTreeRange *range, ScanKey key,
									 Datum argument);

static inline BTScanInsert
btree_range_start(BTreeRange *range, ScanDirection direction)
{
	return ScanDirectionIsForward(direction) ? &range->lower.key :
											   &range->upper.key;
}

static inline BTScanInsert
btree_range_end(BTreeRange *range, ScanDirection direction)
{
	return btree_range_start(range, -direction);
}

extern Oid	btree_comparison_for(Relation index, ScanKey key);
extern bool btree_page_is_live(Page page, uint32 level);
extern bool btree_item_is_sound(Page page, OffsetNumber offset);

/* Does the key's place lie to the right of this item? */
static inline bool
btree_key_follows(Relation index, BTScanInsert key, Page page,
				  OffsetNumber offset)
{
	return btree_item_is_sound(page, offset) &&
		   _bt_compare(index, key, page, offset) >= (key->nextkey ? 0 : 1);
}

static inline IndexTuple
btree_item(Page page, OffsetNumber offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

extern OffsetNumber btree_last_item_before(Relation index, BTScanInsert key,
										   Page page);

/* A way down the tree, which can be put off at a page that has to be read. */
typedef struct BTreeDescent
{
	Relation	 index;
	BlockReader *reader;
	BlockNumber	 block; /* InvalidBlockNumber at the start and the end */
	uint32		 level; /* of that block */
} BTreeDescent;

extern Buffer btree_lock_page(BlockReader *reader, Relation index,
							  BlockNumber block, uint32 level);
extern Buffer btree_descend(BTreeDescent *descent, BTScanInsert key,
							uint32 level, bool wait);

#endif
