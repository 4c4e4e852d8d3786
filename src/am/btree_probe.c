/*
 * btree_probe.c
 *	  The steps of a probe in a B-tree.
 *
 * It goes from the root to the leaf where its range starts, and on through the
 * leaves for as long as matches are wanted.  A page's tag is its level.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "am/btree_probe.h"
#include "am/btree_search.h"
#include "listed.h"

typedef struct BTreeTarget
{
	BTreeRange	range;
	bool		is_exact; /* all entries in the range match, nulls aside */
	BlockNumber root;
	uint32		root_level;
} BTreeTarget;

/*
 * Ends a walk in a circle of damaged links, or through leaves that hold only
 * dead entries.  With 32-bit block numbers, no tree has more levels.
 */
#define MAX_PAGES_VISITED 32

static bool
is_listed(const ProbeShape *shape)
{
	for (int i = 0; i < shape->key_count; i++)
	{
		ScanKey key = &shape->keys[i];
		Oid		compare = btree_comparison_for(shape->index, key);

		if (OidIsValid(compare) &&
			!support_function_is_listed(
				compare,
				TupleDescAttr(RelationGetDescr(shape->index), key->sk_attno - 1)
					->atttypid))
			return false;
	}
	return true;
}

/* _bt_getroot() would wait for the root, where a probe can be suspended. */
static void
note_root(BTreeTarget *target, Relation index)
{
	const BTMetaPageData *meta = index->rd_amcache;

	if (meta)
	{
		target->root = meta->btm_fastroot;
		target->root_level = meta->btm_fastlevel;
	}
}

static void *
prepare(const ProbeShape *shape)
{
	BTreeTarget *target = palloc_object(BTreeTarget);

	btree_range_init(&target->range, shape->index, shape->keys,
					 shape->key_count, NULL);
	target->root = InvalidBlockNumber;
	target->is_exact = true;
	for (ScanKey key = shape->keys; key < shape->keys + shape->key_count; key++)
		target->is_exact &= btree_range_uses(&target->range, key) ||
							(key->sk_flags & SK_SEARCHNOTNULL);

	/* Every search starts at the same end of the index, which is soon cached. */
	if (btree_range_starts_at_edge(&target->range, shape->direction) &&
		!(shape->runs_once && target->is_exact))
		return NULL;
	return target;
}

static void
begin(Probe *probe)
{
	BTreeTarget *target = probe->prepared;

	if (!target->is_exact)
		probe->matches_left = 0;
	note_root(target, probe->shape->index);
	probe_want_page(probe, target->root, target->root_level);
}

static void
report_entry(Probe *probe, Page page, OffsetNumber offset)
{
	IndexTuple tuple = btree_item(page, offset);
	int		   count;

	if (ItemIdIsDead(PageGetItemId(page, offset)))
		return;
	if (!BTreeTupleIsPosting(tuple))
	{
		probe_found_match(probe, &tuple->t_tid, tuple, IndexTupleSize(tuple));
		return;
	}
	count = BTreeTupleGetNPosting(tuple);
	for (int i = 0; i < count; i++)
		probe_found_match(probe,
						  BTreeTupleGetPostingN(tuple,
												ScanDirectionIsForward(
													probe->shape->direction) ?
													i :
													count - 1 - i),
						  tuple, BTreeTupleGetPostingOffset(tuple));
}

/* The range does not keep out the nulls of a column that follows its own. */
static bool
fails_not_null(const ProbeShape *shape, IndexTuple tuple)
{
	if (!IndexTupleHasNulls(tuple))
		return false;
	for (ScanKey key = shape->keys; key < shape->keys + shape->key_count; key++)
	{
		if ((key->sk_flags & SK_SEARCHNOTNULL) &&
			att_isnull(key->sk_attno - 1, (uint8 *) (tuple + 1)))
			return true;
	}
	return false;
}

static void
visit_leaf(Probe *probe, BTreeRange *range, Page page)
{
	Relation	  index = probe->shape->index;
	ScanDirection direction = probe->shape->direction;
	bool		  forward = ScanDirectionIsForward(direction);
	BTScanInsert  end = btree_range_end(range, direction);
	BTPageOpaque  opaque = BTPageGetOpaque(page);
	int			  last = PageGetMaxOffsetNumber(page);
	int			  offset;

	if (probe->matches_left <= 0)
		return;
	offset = btree_last_item_before(index, btree_range_start(range, direction),
									page) +
			 forward;
	for (; offset >= P_FIRSTDATAKEY(opaque) && offset <= last;
		 offset += direction)
	{
		if (!btree_item_is_sound(page, offset) ||
			btree_key_follows(index, end, page, offset) != forward ||
			fails_not_null(probe->shape, btree_item(page, offset)))
			return;
		report_entry(probe, page, offset);
		if (probe->matches_left <= 0)
			return;
	}
	if (forward && !P_RIGHTMOST(opaque) &&
		btree_key_follows(index, end, page, P_HIKEY))
		probe_want_page(probe, opaque->btpo_next, 0);
}

static void
visit(Probe *probe, Page page, BlockNumber block, uint32 level)
{
	const ProbeShape *shape = probe->shape;
	BTreeRange		 *range = &((BTreeTarget *) probe->prepared)->range;
	BTScanInsert	  start = btree_range_start(range, shape->direction);
	OffsetNumber	  downlink;

	if (probe->pages_visited > MAX_PAGES_VISITED ||
		!btree_page_is_live(page, level))
		return;
	for (int i = 0; i < shape->key_count; i++)
		btree_range_set_argument(range, &shape->keys[i],
								 probe->arguments[i].value);

	if (!P_RIGHTMOST(BTPageGetOpaque(page)) &&
		btree_key_follows(shape->index, start, page, P_HIKEY))
		probe_want_page(probe, BTPageGetOpaque(page)->btpo_next, level);
	else if (level == 0)
		visit_leaf(probe, range, page);
	else
	{
		downlink = btree_last_item_before(shape->index, start, page);
		if (btree_item_is_sound(page, downlink))
			probe_want_page(probe,
							BTreeTupleGetDownLink(btree_item(page, downlink)),
							level - 1);
	}
}

const ProbeOps btree_probe_ops = {is_listed, prepare, begin, visit};
