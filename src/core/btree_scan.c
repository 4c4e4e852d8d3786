/*
 * btree_scan.c
 *	  All that we know of a B-tree scan's private state.
 *
 * The delicate part is marking dead entries.  A scan applies kill_prior_tuple
 * at its own position, which for a queue is the wrong one.  So that flag stays
 * off.  While the scan is still on an entry's leaf, we add the entry to its
 * list of kills ourselves.  When it moves on early, that list moves to a
 * HeldLeaf, and is applied once the consumer leaves the leaf too.
 *
 * A late mark is sound only if VACUUM cannot have freed the TID for another
 * row in between.  An unchanged LSN proves that for a logged index; for an
 * unlogged one, before PostgreSQL 19, only an unbroken pin does.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relscan.h"
#include "utils/memutils.h"

#include "compat.h"
#include "core/btree_scan.h"

typedef struct BTreeHeldLeaf
{
	HeldLeaf	   base;
	BlockNumber	   block;
	XLogRecPtr	   lsn; /* of a logged leaf, when the scan left it */
	Buffer		   pin; /* on an unlogged leaf */
	int			   item_count;
	int			   dead_count;
	BTScanPosItem *dead;
} BTreeHeldLeaf;

static inline BTScanOpaque
state_of(IndexScanDesc scan)
{
	return (BTScanOpaque) scan->opaque;
}

int
btree_peek(IndexScanDesc scan, ScanDirection direction, int skip,
		   QueuedTid *entries, int count)
{
	const BTScanPosData *leaf = &state_of(scan)->currPos;
	int					 item;

	if (!BTScanPosIsValid(*leaf))
		return 0;
	item = leaf->itemIndex + skip * direction;
	count = Min(count, 1 + (ScanDirectionIsForward(direction) ?
								leaf->lastItem - item :
								item - leaf->firstItem));
	for (int i = 0; i < count; i++, item += direction)
	{
		queued_tid_set(&entries[i], &leaf->items[item].heapTid);
		entries[i].item = item;
		entries[i].index_offset = leaf->items[item].indexOffset;
		entries[i].tuple_offset = leaf->items[item].tupleOffset;
	}
	return Max(count, 0);
}

BlockNumber
btree_current_leaf(IndexScanDesc scan)
{
	return state_of(scan)->currPos.currPage;
}

static char *
btree_current_tuples(IndexScanDesc scan)
{
	return state_of(scan)->currTuples;
}

/* Moves within the leaf, as that many calls of index_getnext_tid() would. */
static void
btree_consume(IndexScanDesc scan, ScanDirection direction, int count)
{
	state_of(scan)->currPos.itemIndex += count * direction;
}

/*
 * Adds the entry that a forward scan has just returned, and consumes and adds
 * the rest of its leaf.  Returns how many that makes.
 */
int
btree_add_leaf_to_bitmap(IndexScanDesc scan, TIDBitmap *bitmap)
{
	BTScanPosData  *leaf = &state_of(scan)->currPos;
	ItemPointerData tids[MaxTIDsPerBTreePage];
	int				count = 0;

	for (int item = leaf->itemIndex; item <= leaf->lastItem; item++)
		tids[count++] = leaf->items[item].heapTid;
	leaf->itemIndex = leaf->lastItem;
	tbm_add_tuples(bitmap, tids, count, false);
	return count;
}

static void
btree_mark_dead(IndexScanDesc scan, int item)
{
	BTScanOpaque state = state_of(scan);

	if (state->killedItems == NULL)
		state->killedItems =
			MemoryContextAlloc(GetMemoryChunkContext(state),
							   sizeof(int) * MaxTIDsPerBTreePage);
	if (state->numKilled < MaxTIDsPerBTreePage)
		state->killedItems[state->numKilled++] = item;
}

/* Honours a kill_prior_tuple that was set before the queue took over. */
static void
btree_collect_prior_kill(IndexScanDesc scan)
{
	if (scan->kill_prior_tuple && BTScanPosIsValid(state_of(scan)->currPos))
		btree_mark_dead(scan, state_of(scan)->currPos.itemIndex);
	scan->kill_prior_tuple = false;
}

static bool
btree_can_hold_leaf(IndexScanDesc scan)
{
	return btree_keeps_lsns(scan->indexRelation) || spare_pins() > 0;
}

static void
add_dead_item(BTreeHeldLeaf *leaf, BTScanPosItem item)
{
	if (leaf->dead == NULL)
		leaf->dead =
			MemoryContextAlloc(GetMemoryChunkContext(leaf),
							   sizeof(BTScanPosItem) * leaf->item_count);
	if (leaf->dead_count < leaf->item_count)
		leaf->dead[leaf->dead_count++] = item;
}

/* Saves what the queue needs of the current leaf, so that the scan may leave it. */
static HeldLeaf *
btree_hold_leaf(IndexScanDesc scan)
{
	BTScanOpaque		 state = state_of(scan);
	const BTScanPosData *position = &state->currPos;
	int tuple_bytes = state->currTuples ? position->nextTupleOffset : 0;
	BTreeHeldLeaf *leaf =
		MemoryContextAlloc(GetMemoryChunkContext(state),
						   MAXALIGN(sizeof(*leaf)) + tuple_bytes);

	*leaf = (BTreeHeldLeaf){
		.base.tuples = (char *) leaf + MAXALIGN(sizeof(*leaf)),
		.block = position->currPage,
		.item_count = position->lastItem - position->firstItem + 1,
	};
	if (tuple_bytes > 0)
		memcpy(leaf->base.tuples, state->currTuples, tuple_bytes);

	if (!BTScanPosIsPinned(*position))
		leaf->lsn = position->lsn;
	else if (btree_keeps_lsns(scan->indexRelation))
	{
		/* The scan's pin has held VACUUM off so far; the LSN takes over. */
		_bt_lockbuf(scan->indexRelation, position->buf, BT_READ);
		leaf->lsn = BufferGetLSNAtomic(position->buf);
		_bt_unlockbuf(scan->indexRelation, position->buf);
	}
	else
	{
		IncrBufferRefCount(position->buf);
		leaf->pin = position->buf;
	}

	/* A posting list dies only as a whole, and a first mark can move the LSN. */
	for (int i = 0; i < state->numKilled; i++)
		add_dead_item(leaf, position->items[state->killedItems[i]]);
	state->numKilled = 0;
	return &leaf->base;
}

static void
held_leaf_mark_dead(HeldLeaf *leaf, const QueuedTid *entry)
{
	BTScanPosItem item = {.indexOffset = entry->index_offset};

	ItemPointerSet(&item.heapTid, entry->block, entry->offset);
	add_dead_item((BTreeHeldLeaf *) leaf, item);
}

static bool
page_has_item(Page page, const BTScanPosItem *item)
{
	IndexTuple tuple;

	if (item->indexOffset < P_FIRSTDATAKEY(BTPageGetOpaque(page)) ||
		item->indexOffset > PageGetMaxOffsetNumber(page))
		return false;
	tuple = (IndexTuple) PageGetItem(page,
									 PageGetItemId(page, item->indexOffset));
	for (int i = 0;
		 i < (BTreeTupleIsPosting(tuple) ? BTreeTupleGetNPosting(tuple) : 1);
		 i++)
	{
		if (ItemPointerEquals(BTreeTupleGetHeapTID(tuple) + i,
							  unconstify(ItemPointerData *, &item->heapTid)))
			return true;
	}
	return false;
}

/*
 * Pins a logged leaf again, if it has not changed.  A pin protects only entries
 * that are on the page, and one may have left it before the LSN was noted.
 */
static Buffer
pin_unchanged_leaf(const BTreeHeldLeaf *leaf, Relation index)
{
	Buffer buffer = _bt_getbuf(index, leaf->block, BT_READ);
	bool   intact = BufferGetLSNAtomic(buffer) == leaf->lsn;

	for (int i = 0; intact && i < leaf->dead_count; i++)
		intact = page_has_item(BufferGetPage(buffer), &leaf->dead[i]);
	if (!intact)
	{
		_bt_relbuf(index, buffer);
		return InvalidBuffer;
	}
	_bt_unlockbuf(index, buffer);
	return buffer;
}

static int
compare_page_order(const void *a, const void *b)
{
	BTScanPosItem left = *(const BTScanPosItem *) a;
	BTScanPosItem right = *(const BTScanPosItem *) b;

	if (left.indexOffset != right.indexOffset)
		return left.indexOffset - right.indexOffset;
	return ItemPointerCompare(&left.heapTid, &right.heapTid);
}

/* Has core mark the entries, through a scan that appears to be on the leaf. */
static void
apply_marks(const BTreeHeldLeaf *leaf, IndexScanDesc scan)
{
	IndexScanDescData stand_in = *scan;
	BTScanOpaque	  state = palloc_object(BTScanOpaqueData);

	/* All zeros describe a scan that kept its pin. */
	memset(state, 0, offsetof(BTScanOpaqueData, currPos.items));
	state->currPos.buf = leaf->pin;
	state->currPos.currPage = leaf->block;
	state->currPos.lastItem = leaf->dead_count - 1;
	memcpy(state->currPos.items, leaf->dead,
		   sizeof(BTScanPosItem) * leaf->dead_count);

	/* From 19 on, a backward scan also reverses each posting list. */
	qsort(state->currPos.items, leaf->dead_count, sizeof(BTScanPosItem),
		  compare_page_order);
	state->killedItems = palloc_array(int, leaf->dead_count);
	while (state->numKilled < leaf->dead_count)
	{
		state->killedItems[state->numKilled] = state->numKilled;
		state->numKilled++;
	}

	stand_in.opaque = state;
	_bt_killitems(&stand_in);
	pfree(state->killedItems);
	pfree(state);
}

/* Applies the marks so far.  For an unlogged leaf, any later ones are forfeit. */
static void
held_leaf_unpin(HeldLeaf *held, IndexScanDesc scan)
{
	BTreeHeldLeaf *leaf = (BTreeHeldLeaf *) held;

	if (leaf->pin == InvalidBuffer)
		return;
	if (leaf->dead_count > 0)
		apply_marks(leaf, scan);
	ReleaseBuffer(leaf->pin);
	leaf->pin = InvalidBuffer;
}

static void
held_leaf_release(HeldLeaf *held, IndexScanDesc scan)
{
	BTreeHeldLeaf *leaf = (BTreeHeldLeaf *) held;

	if (leaf->dead_count > 0 && btree_keeps_lsns(scan->indexRelation))
		leaf->pin = pin_unchanged_leaf(leaf, scan->indexRelation);
	held_leaf_unpin(held, scan);
	if (leaf->dead)
		pfree(leaf->dead);
	pfree(leaf);
}

const LeafOps btree_leaf_ops = {
	.current_leaf = btree_current_leaf,
	.current_tuples = btree_current_tuples,
	.consume = btree_consume,
	.mark_dead = btree_mark_dead,
	.collect_prior_kill = btree_collect_prior_kill,
	.can_hold = btree_can_hold_leaf,
	.hold = btree_hold_leaf,
	.mark_held_dead = held_leaf_mark_dead,
	.unpin_held = held_leaf_unpin,
	.release_held = held_leaf_release,
};

/* Will the next leaf be found from the root, rather than as a sibling? */
bool
btree_will_descend(IndexScanDesc scan)
{
	return state_of(scan)->needPrimScan ||
		   !BTScanPosIsValid(state_of(scan)->currPos);
}

BTreeScanKeys
btree_scan_keys(IndexScanDesc scan)
{
	BTScanOpaque  state = state_of(scan);
	BTreeScanKeys result = {state->keyData, state->numberOfKeys,
							state->numArrayKeys};

	if (state->numArrayKeys > 0 && state->arrayKeys[0].num_elems > 0)
	{
		result.list_key = &state->keyData[state->arrayKeys[0].scan_key];
		result.elements = state->arrayKeys[0].elem_values;
		result.element_count = state->arrayKeys[0].num_elems;
		result.current_element = state->arrayKeys[0].cur_elem;
	}
	return result;
}
