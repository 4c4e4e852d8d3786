/*
 * btree_search.c
 *	  Searches a B-tree for hints, without an index scan.
 *
 * An index scan would take predicate locks and count in idx_scan.  Since the
 * answers are only hints, anything unexpected just ends the search.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "am/btree_search.h"

/* The key's strategy in terms of index order. */
static StrategyNumber
strategy_of(Relation index, ScanKey key)
{
	bool descending = index->rd_indoption[key->sk_attno - 1] & INDOPTION_DESC;

	if (key->sk_flags & SK_SEARCHNULL)
		return BTEqualStrategyNumber;

	/* Preprocessing sets the flag as it commutes the strategy. */
	if (descending && !(key->sk_flags & SK_BT_DESC) &&
		key->sk_strategy != InvalidStrategy)
		return BTCommuteStrategyNumber(key->sk_strategy);
	return key->sk_strategy;
}

/* The key that limits this column on one side; equality if there is one. */
static ScanKey
find_limit(Relation index, ScanKey keys, int key_count, ScanKey list_key,
		   AttrNumber column, bool upper)
{
	ScanKey found = NULL;

	for (ScanKey key = keys; key < keys + key_count; key++)
	{
		StrategyNumber strategy;

		if (key->sk_attno != column ||
			((key->sk_flags & SK_SEARCHARRAY) && key != list_key))
			continue;
		strategy = strategy_of(index, key);
		if (strategy == BTEqualStrategyNumber)
			return key;
		if (strategy != InvalidStrategy &&
			upper == (strategy < BTEqualStrategyNumber))
			found = key;
	}
	return found;
}

/* The function that orders the key's value and its column, or InvalidOid. */
Oid
btree_comparison_for(Relation index, ScanKey key)
{
	Oid type = index->rd_opcintype[key->sk_attno - 1];

	return get_opfamily_proc(index->rd_opfamily[key->sk_attno - 1], type,
							 OidIsValid(key->sk_subtype) ? key->sk_subtype :
														   type,
							 BTORDER_PROC);
}

static bool
add_column(BTreeBound *bound, Relation index, ScanKey source)
{
	int column = bound->key.keysz;
	Oid compare = btree_comparison_for(index, source);

	/* Any other key that is null now may have a value in the next search. */
	bool is_null = (source->sk_flags & SK_ISNULL) &&
				   (source->sk_flags &
					(SK_SEARCHNULL | SK_SEARCHNOTNULL | SK_ROW_MEMBER));

	if (!OidIsValid(compare))
		return false;
	ScanKeyEntryInitialize(&bound->key.scankeys[column],
						   (is_null ? SK_ISNULL : 0) |
							   (index->rd_indoption[column]
								<< SK_BT_INDOPTION_SHIFT),
						   column + 1, InvalidStrategy, source->sk_subtype,
						   index->rd_indcollation[column], compare,
						   source->sk_argument);
	bound->sources[bound->key.keysz++] = source;
	return true;
}

/* Of a row comparison, the first column will do. */
static ScanKey
first_column_of(ScanKey key)
{
	return key->sk_flags & SK_ROW_HEADER ?
			   (ScanKey) DatumGetPointer(key->sk_argument) :
			   key;
}

/* Any key on the column but an array, which in a skip scan may take in nulls. */
static ScanKey
find_plain_key(ScanKey keys, int key_count, AttrNumber column)
{
	for (ScanKey key = keys; key < keys + key_count; key++)
	{
		if (key->sk_attno == column && !(key->sk_flags & SK_SEARCHARRAY))
			return key;
	}
	return NULL;
}

/*
 * A column that has no limit on this side, but a key such as "day >= 1" or "day
 * IS NOT NULL", ends before its nulls.  Returns whether they lie on this side,
 * and were added to the bound.
 */
static bool
add_nulls(BTreeBound *bound, Relation index, ScanKey other_key, bool upper)
{
	int column = bound->key.keysz;

	if (other_key == NULL ||
		upper == ((index->rd_indoption[column] & INDOPTION_NULLS_FIRST) != 0) ||
		!add_column(bound, index, first_column_of(other_key)))
		return false;
	bound->key.scankeys[column].sk_flags |= SK_ISNULL;
	bound->sources[column] = NULL;
	return true;
}

static void
bound_init(BTreeBound *bound, Relation index, ScanKey keys, int key_count,
		   ScanKey list_key, bool upper)
{
	StrategyNumber strategy = BTEqualStrategyNumber;
	bool		   strict = false;

	memset(&bound->key, 0, offsetof(BTScanInsertData, scankeys));
	_bt_metaversion(index, &bound->key.heapkeyspace, &bound->key.allequalimage);

	while (strategy == BTEqualStrategyNumber)
	{
		AttrNumber column = bound->key.keysz + 1;
		ScanKey	   key = find_limit(index, keys, key_count, list_key, column,
									upper);

		if (key == NULL)
			strict = add_nulls(bound, index,
							   find_plain_key(keys, key_count, column), upper);
		if (key == NULL || !add_column(bound, index, first_column_of(key)))
			break;
		strategy = strategy_of(index, key);
		strict = !(key->sk_flags & SK_ROW_HEADER) &&
				 (strategy == BTLessStrategyNumber ||
				  strategy == BTGreaterStrategyNumber);
	}
	bound->key.nextkey = upper != strict;
	bound->key.backward = upper;
}

/*
 * Works out the range from keys, preprocessed or not.  It ends at the first
 * column that has an array, unless that is list_key.
 */
void
btree_range_init(BTreeRange *range, Relation index, ScanKey keys, int key_count,
				 ScanKey list_key)
{
	bound_init(&range->lower, index, keys, key_count, list_key, false);
	bound_init(&range->upper, index, keys, key_count, list_key, true);
}

static ScanKey
column_made_from(const BTreeBound *bound, ScanKey key)
{
	int column = key->sk_attno - 1;

	if (column >= bound->key.keysz || bound->sources[column] != key)
		return NULL;
	return unconstify(ScanKeyData *, &bound->key.scankeys[column]);
}

/* Does the scan start in the same place, whatever the values of its keys? */
bool
btree_range_starts_at_edge(const BTreeRange *range, ScanDirection direction)
{
	const BTreeBound *start = ScanDirectionIsForward(direction) ?
								  &range->lower :
								  &range->upper;

	return start->key.keysz == 0 || start->sources[0] == NULL;
}

bool
btree_range_uses(const BTreeRange *range, ScanKey key)
{
	return column_made_from(&range->lower, key) ||
		   column_made_from(&range->upper, key);
}

/* Moves the range to another value, not null, of one of its scan keys. */
void
btree_range_set_argument(BTreeRange *range, ScanKey key, Datum argument)
{
	ScanKey lower = column_made_from(&range->lower, key);
	ScanKey upper = column_made_from(&range->upper, key);

	if (lower)
		lower->sk_argument = argument;
	if (upper)
		upper->sk_argument = argument;
}

/* On an inner page, that is the key's downlink.  A leaf may have no such item. */
OffsetNumber
btree_last_item_before(Relation index, BTScanInsert key, Page page)
{
	int before = P_FIRSTDATAKEY(BTPageGetOpaque(page)) - 1;
	int after = PageGetMaxOffsetNumber(page) + 1;

	while (after - before > 1)
	{
		int middle = (before + after) / 2;

		if (btree_key_follows(index, key, page, middle))
			before = middle;
		else
			after = middle;
	}
	return before;
}

/* Is it still a page of the tree, with items, on that level? */
bool
btree_page_is_live(Page page, uint32 level)
{
	BTPageOpaque opaque;

	if (PageIsNew(page) ||
		PageGetSpecialSize(page) != MAXALIGN(sizeof(BTPageOpaqueData)))
		return false;
	opaque = BTPageGetOpaque(page);
	return !P_IGNORE(opaque) && !P_ISMETA(opaque) &&
		   opaque->btpo_level == level && (level == 0) == P_ISLEAF(opaque) &&
		   PageGetMaxOffsetNumber(page) >= P_FIRSTDATAKEY(opaque);
}

/* Does the item lie within the page?  Stock may never look at this one. */
bool
btree_item_is_sound(Page page, OffsetNumber offset)
{
	ItemId	   line;
	IndexTuple tuple;

	if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
		return false;
	line = PageGetItemId(page, offset);
	if (line->lp_off != MAXALIGN(line->lp_off) ||
		line->lp_len < sizeof(IndexTupleData) ||
		line->lp_off + line->lp_len > ((PageHeader) page)->pd_special)
		return false;
	tuple = btree_item(page, offset);
	return IndexTupleSize(tuple) == line->lp_len &&
		   (!BTreeTupleIsPosting(tuple) ||
			(Size) BTreeTupleGetPostingOffset(tuple) +
					BTreeTupleGetNPosting(tuple) * sizeof(ItemPointerData) <=
				line->lp_len);
}

/* Read-locks a page, if it is live. */
Buffer
btree_lock_page(BlockReader *reader, Relation index, BlockNumber block,
				uint32 level)
{
	Buffer buffer = block_reader_try_read(reader, block);

	if (buffer == InvalidBuffer)
		return InvalidBuffer;
	_bt_lockbuf(index, buffer, BT_READ);
	if (btree_page_is_live(BufferGetPage(buffer), level))
		return buffer;
	_bt_relbuf(index, buffer);
	return InvalidBuffer;
}

/*
 * Returns the key's page on a level, read-locked.  Otherwise the search has
 * failed or, if descent->block is valid, has requested that page rather than
 * wait for it; the next call waits for it and goes on from there.
 */
Buffer
btree_descend(BTreeDescent *descent, BTScanInsert key, uint32 level, bool wait)
{
	Relation index = descent->index;
	Buffer	 buffer = descent->block == InvalidBlockNumber ?
						  _bt_getroot(index, NULL, BT_READ) :
						  btree_lock_page(descent->reader, index, descent->block,
										  descent->level);

	while (buffer != InvalidBuffer)
	{
		Page		 page = BufferGetPage(buffer);
		BTPageOpaque opaque = BTPageGetOpaque(page);

		descent->block = InvalidBlockNumber;
		descent->level = opaque->btpo_level;
		if (!P_RIGHTMOST(opaque) &&
			btree_key_follows(index, key, page, P_HIKEY))
			descent->block = opaque->btpo_next;
		else if (descent->level == level)
			return buffer;
		else if (descent->level > level)
		{
			descent->block = BTreeTupleGetDownLink(
				btree_item(page, btree_last_item_before(index, key, page)));
			descent->level--;
		}
		_bt_relbuf(index, buffer);
		CHECK_FOR_INTERRUPTS();

		if (descent->block == InvalidBlockNumber ||
			(!wait && block_reader_request(descent->reader, descent->block) ==
						  InvalidBuffer))
			return InvalidBuffer;
		buffer = btree_lock_page(descent->reader, index, descent->block,
								 descent->level);
	}
	descent->block = InvalidBlockNumber;
	return InvalidBuffer;
}
