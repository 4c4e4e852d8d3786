/*
 * key_probes.c
 *	  Has the leaves and heap pages read that a join's next keys will need.
 *
 *	begin -> descend <--> parked -> matches -> announce heap -> load heap
 *
 * A probe goes down the tree as far as cached pages take it, requests the first
 * page that is missing, and parks.  Probes resume in the order of their
 * requests, so the one that is waited for is always the oldest read in flight.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "rows/key_probes.h"
#include "am/map_cache.h"

#define INITIAL_BLOCKS 8

typedef struct Probe
{
	dlist_node	 link;
	RowProbes	*row;
	ProbeTarget *target;
	BTreeDescent descent;
	int			 matches_left;
	int			 block_count;
	BlockNumber *blocks;
	Datum		 arguments[FLEXIBLE_ARRAY_MEMBER];
} Probe;

static void
set_up_target(KeyProbes *probes, ProbeTarget *target)
{
	MemoryContext caller = MemoryContextSwitchTo(probes->context);

	target->range = palloc_object(BTreeRange);
	btree_range_init(target->range, target->index, target->keys,
					 target->key_count, NULL);

	/* If the range is wider than the scan, its heap pages may be of no use. */
	for (int i = 0; i < target->key_count; i++)
	{
		if (!btree_range_uses(target->range, &target->keys[i]) &&
			!(target->keys[i].sk_flags & SK_SEARCHNOTNULL))
			target->max_matches = 0;
	}

	target->index_reader = block_reader_create(target->index, probes->policy,
											   LIMITED_BY_CALLER,
											   &probes->counters->index);
	target->heap_reader = block_reader_create(target->heap, probes->policy,
											  LIMITED_BY_CALLER,
											  &probes->counters->heap);
	probes->targets = lappend(probes->targets, target);
	MemoryContextSwitchTo(caller);
}

static void
add_match(Probe *probe, ItemPointer tid)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);
	int			count = probe->block_count;

	if (probe->matches_left-- <= 0 ||
		(count > 0 && probe->blocks[count - 1] == block))
		return;
	if (count >= INITIAL_BLOCKS && count == (int) pg_prevpower2_32(count))
		probe->blocks = repalloc_array(probe->blocks, BlockNumber, 2 * count);
	probe->blocks[probe->block_count++] = block;
}

/* Notes the leaf's matches.  Returns whether more are wanted from its right sibling. */
static bool
collect_matches(Probe *probe, Page page)
{
	const ProbeTarget *target = probe->target;
	bool			   forward = ScanDirectionIsForward(target->direction);
	BTScanInsert	   end = btree_range_end(target->range, target->direction);
	int				   first = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	int				   last = PageGetMaxOffsetNumber(page);
	int				   offset = btree_last_item_before(target->index,
													   btree_range_start(target->range,
																		 target->direction),
													   page) +
				 forward;

	for (; offset >= first && offset <= last; offset += target->direction)
	{
		IndexTuple tuple = btree_item(page, offset);

		if (probe->matches_left <= 0 ||
			btree_key_follows(target->index, end, page, offset) != forward)
			return false;
		if (ItemIdIsDead(PageGetItemId(page, offset)))
			continue;
		if (!BTreeTupleIsPosting(tuple))
			add_match(probe, &tuple->t_tid);
		else
		{
			for (int i = 0; i < BTreeTupleGetNPosting(tuple); i++)
				add_match(probe, BTreeTupleGetPostingN(tuple, i));
		}
	}
	return forward && probe->matches_left > 0 &&
		   !P_RIGHTMOST(BTPageGetOpaque(page)) &&
		   btree_key_follows(target->index, end, page, P_HIKEY);
}

/* Takes the probe as far as it gets without waiting for a further page. */
static void
advance_probe(KeyProbes *probes, Probe *probe)
{
	ProbeTarget	 *target = probe->target;
	BTreeDescent *descent = &probe->descent;
	Buffer		  leaf;

	for (int i = 0; i < target->key_count; i++)
		btree_range_set_argument(target->range, &target->keys[i],
								 probe->arguments[i]);

	while ((leaf = btree_descend(
				descent, btree_range_start(target->range, target->direction), 0,
				false)) != InvalidBuffer)
	{
		if (collect_matches(probe, BufferGetPage(leaf)))
			descent->block = BTPageGetOpaque(BufferGetPage(leaf))->btpo_next;
		_bt_relbuf(target->index, leaf);
		if (descent->block == InvalidBlockNumber ||
			block_reader_request(target->index_reader, descent->block) ==
				InvalidBuffer)
			break;
	}

	if (descent->block != InvalidBlockNumber)
	{
		block_reader_start(target->index_reader);
		dclist_push_tail(&probes->parked, &probe->link);
		probe->row->parked++;
	}
}

static bool
has_null_argument(const ProbeTarget *target)
{
	for (int i = 0; i < target->key_count; i++)
	{
		ScanKey key = &target->keys[i];

		if ((key->sk_flags & SK_ISNULL) &&
			!(key->sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL)))
			return true;
	}
	return false;
}

/*
 * Probes for the arguments that the target's keys have now.  Those, and the
 * current memory context, must last until the row's heap pages are loaded.
 */
void
key_probes_begin(KeyProbes *probes, RowProbes *row, ProbeTarget *target)
{
	Probe *probe;

	if (has_null_argument(target))
		return;
	if (target->range == NULL)
		set_up_target(probes, target);
	if (btree_range_start(target->range, target->direction)->keysz == 0)
		return;

	probe =
		palloc(offsetof(Probe, arguments) + sizeof(Datum) * target->key_count);
	*probe = (Probe){
		.row = row,
		.target = target,
		.descent = {target->index, target->index_reader, InvalidBlockNumber},
		.matches_left = probes->is_drained ?
							target->max_matches :
							Min(target->max_matches, MAX_SPECULATIVE_MATCHES),
		.blocks = palloc_array(BlockNumber, INITIAL_BLOCKS),
	};
	for (int i = 0; i < target->key_count; i++)
		probe->arguments[i] = target->keys[i].sk_argument;
	row->probes = lappend(row->probes, probe);
	probes->counters->keys_probed++;
	advance_probe(probes, probe);
}

/* Neighbouring keys often wait for the same page, which counts once. */
int
key_probes_index_pending(const KeyProbes *probes)
{
	int pending = 0;

	foreach_ptr(ProbeTarget, target, probes->targets)
		pending += block_reader_pending(target->index_reader);
	return pending;
}

void
key_probes_resume_oldest(KeyProbes *probes)
{
	Probe *probe = dclist_container(Probe, link,
									dclist_pop_head_node(&probes->parked));

	probe->row->parked--;
	advance_probe(probes, probe);
}

/* Requests the row's heap pages, and keeps the missing ones on its list. */
void
key_probes_announce_heap(KeyProbes *probes, RowProbes *row)
{
	Assert(row->parked == 0);
	foreach_ptr(Probe, probe, row->probes)
	{
		const ProbeTarget *target = probe->target;
		VisibilityMap map = {target->heap, InvalidBuffer, probes->counters};
		int			  missing = 0;

		for (int i = 0; i < probe->block_count; i++)
		{
			BlockNumber block = probe->blocks[i];

			if (!(target->index_only && visibility_map_test(&map, block)) &&
				block_reader_request(target->heap_reader, block) ==
					InvalidBuffer)
				probe->blocks[missing++] = block;
		}
		visibility_map_release(&map);
		probe->block_count = missing;
		probes->heap_pending += missing;
		block_reader_start(target->heap_reader);
	}
}

/* Waits for the row's heap pages here, where each arrival starts another read. */
void
key_probes_load_heap(KeyProbes *probes, RowProbes *row)
{
	foreach_ptr(Probe, probe, row->probes)
	{
		for (int i = 0; i < probe->block_count; i++)
		{
			Buffer buffer = block_reader_try_read(probe->target->heap_reader,
												  probe->blocks[i]);

			if (buffer != InvalidBuffer)
				ReleaseBuffer(buffer);
		}
		probes->heap_pending -= probe->block_count;
	}
}

static void
for_each_reader(KeyProbes *probes, void (*action)(BlockReader *))
{
	foreach_ptr(ProbeTarget, target, probes->targets)
	{
		action(target->index_reader);
		action(target->heap_reader);
	}
}

void
key_probes_release_pins(KeyProbes *probes)
{
	for_each_reader(probes, block_reader_release_pins);
}

/* Abandons all rows' probes. */
void
key_probes_reset(KeyProbes *probes)
{
	for_each_reader(probes, block_reader_reset);
	dclist_init(&probes->parked);
	probes->heap_pending = 0;
}
