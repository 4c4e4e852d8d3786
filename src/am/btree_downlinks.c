/*
 * btree_downlinks.c
 *	  Lists the pages on one level of a B-tree that a scan is going to visit.
 *
 * It works on a copy of the parent page, so it holds no lock or pin.  After a
 * split or a deletion the copy is stale, which costs a hint and nothing else.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "am/btree_downlinks.h"

static bool
take_copy(Downlinks *links, Buffer buffer)
{
	if (buffer == InvalidBuffer)
	{
		links->ended = true;
		return false;
	}
	memcpy(links->copy.data, BufferGetPage(buffer), BLCKSZ);
	_bt_relbuf(links->route->index, buffer);
	return true;
}

/* Moves to the key's link.  Keys come in scan order, so it is often in the copy. */
static bool
move_to_key(Downlinks *links, BTScanInsert key)
{
	ScanRoute	*route = links->route;
	Page		 page = links->copy.data;
	BTreeDescent descent = {route->index, route->inner_pages,
							InvalidBlockNumber};

	if (links->offset != InvalidOffsetNumber)
	{
		BTPageOpaque opaque = BTPageGetOpaque(page);

		links->offset = btree_last_item_before(route->index, key, page);
		if ((links->offset > P_FIRSTDATAKEY(opaque) || P_LEFTMOST(opaque) ||
			 ScanDirectionIsForward(route->direction)) &&
			(P_RIGHTMOST(opaque) ||
			 !btree_key_follows(route->index, key, page, P_HIKEY)))
			return true;
	}
	if (!take_copy(links, btree_descend(&descent, key, links->level, true)))
		return false;
	links->offset = btree_last_item_before(route->index, key, page);
	return true;
}

static bool
move_to_sibling(Downlinks *links, BlockNumber sibling)
{
	return take_copy(links, btree_lock_page(links->route->inner_pages,
											links->route->index, sibling,
											links->level));
}

static bool
step_right(Downlinks *links, BTScanInsert end)
{
	Page		 page = links->copy.data;
	BTPageOpaque opaque = BTPageGetOpaque(page);

	if (links->offset < PageGetMaxOffsetNumber(page))
		return btree_key_follows(links->route->index, end, page,
								 ++links->offset);
	if (P_RIGHTMOST(opaque) ||
		!btree_key_follows(links->route->index, end, page, P_HIKEY) ||
		!move_to_sibling(links, opaque->btpo_next))
		return false;
	links->offset = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	return true;
}

static bool
step_left(Downlinks *links, BTScanInsert end)
{
	Page		 page = links->copy.data;
	BTPageOpaque opaque = BTPageGetOpaque(page);

	if (links->offset > P_FIRSTDATAKEY(opaque))
		return !btree_key_follows(links->route->index, end, page,
								  links->offset--);
	if (P_LEFTMOST(opaque) || !move_to_sibling(links, opaque->btpo_prev))
		return false;
	links->offset = PageGetMaxOffsetNumber(page);
	return P_RIGHTMOST(BTPageGetOpaque(page)) ||
		   !btree_key_follows(links->route->index, end, page, P_HIKEY);
}

static BlockNumber
current_link(Downlinks *links)
{
	return BTreeTupleGetDownLink(btree_item(links->copy.data, links->offset));
}

/* Starts past the page that holds "after", or else at the current list element. */
void
downlinks_start(Downlinks *links, ScanRoute *route, uint32 level,
				BTScanInsert after)
{
	links->route = route;
	links->level = level;
	links->ended = false;
	links->element = route->keys.current_element;
	links->offset = InvalidOffsetNumber;
	links->in_range = after != NULL && move_to_key(links, after);
	links->last = links->in_range ? current_link(links) : InvalidBlockNumber;
}

/* Returns InvalidBlockNumber at the end. */
BlockNumber
downlinks_next(Downlinks *links)
{
	ScanRoute			*route = links->route;
	const BTreeScanKeys *keys = &route->keys;

	while (!links->ended)
	{
		BTScanInsert end = btree_range_end(&route->range, route->direction);

		CHECK_FOR_INTERRUPTS();
		if (keys->list_key)
			btree_range_set_argument(&route->range, keys->list_key,
									 keys->elements[links->element]);

		if (!links->in_range)
			links->in_range =
				move_to_key(links,
							btree_range_start(&route->range, route->direction));
		else if (ScanDirectionIsForward(route->direction))
			links->in_range = step_right(links, end);
		else
			links->in_range = step_left(links, end);

		if (!links->in_range)
		{
			links->element += route->direction;
			links->ended |= keys->list_key == NULL || links->element < 0 ||
							links->element >= keys->element_count;
		}
		else if (current_link(links) != links->last)
		{
			links->last = current_link(links);
			return links->last;
		}
	}
	return InvalidBlockNumber;
}
