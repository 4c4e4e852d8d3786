/*
 * heap_page.c
 *	  Copies rows from a table page, leaving no trace but hint bits.
 *
 * Core's functions for this take predicate locks and record conflicts.  They
 * also trust the page, which is fair only for one that the query needs.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "am/heap_page.h"

static inline OffsetNumber
last_offset(Page page)
{
	return Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
}

PageRoom
heap_page_room(Buffer buffer)
{
	Page page = BufferGetPage(buffer);

	return (PageRoom){PageGetHeapFreeSpace(page),
					  TransactionIdIsValid(((PageHeader) page)->pd_prune_xid)};
}

/* Points the tuple into the page.  Returns false if the page has none there. */
bool
heap_page_find_tuple(Relation heap, Buffer buffer, OffsetNumber offset,
					 HeapTuple tuple)
{
	Page   page = BufferGetPage(buffer);
	ItemId line;

	if (offset < FirstOffsetNumber || offset > last_offset(page))
		return false;
	line = PageGetItemId(page, offset);
	if (!ItemIdIsNormal(line) || line->lp_off != MAXALIGN(line->lp_off) ||
		line->lp_len < SizeofHeapTupleHeader ||
		line->lp_off + line->lp_len > BLCKSZ)
		return false;

	*tuple =
		(HeapTupleData){.t_len = ItemIdGetLength(line),
						.t_tableOid = RelationGetRelid(heap),
						.t_data = (HeapTupleHeader) PageGetItem(page, line)};
	ItemPointerSet(&tuple->t_self, BufferGetBlockNumber(buffer), offset);
	return tuple->t_data->t_hoff <= tuple->t_len;
}

/* A row that is not visible may not even fit the table's present columns. */
static inline bool
is_visible(Buffer buffer, HeapTuple tuple, Snapshot snapshot)
{
	return PageIsAllVisible(BufferGetPage(buffer)) ||
		   HeapTupleSatisfiesVisibility(tuple, snapshot, buffer);
}

static List *
copy_visible_version(Relation heap, Buffer buffer, OffsetNumber offset,
					 Snapshot snapshot)
{
	Page		  page = BufferGetPage(buffer);
	HeapTupleData tuple;

	if (offset <= last_offset(page) &&
		ItemIdIsRedirected(PageGetItemId(page, offset)))
		offset = ItemIdGetRedirect(PageGetItemId(page, offset));

	for (int hops = 0; hops < MaxHeapTuplesPerPage &&
					   heap_page_find_tuple(heap, buffer, offset, &tuple);
		 hops++)
	{
		if (is_visible(buffer, &tuple, snapshot))
			return list_make1(heap_copytuple(&tuple));
		if (!HeapTupleIsHotUpdated(&tuple))
			break;
		offset = ItemPointerGetOffsetNumberNoCheck(&tuple.t_data->t_ctid);
	}
	return NIL;
}

/* The visible version of the row at the offset, or without one, of every row. */
List *
heap_page_copy_rows(Relation heap, Buffer buffer, OffsetNumber offset,
					Snapshot snapshot)
{
	List		 *copies = NIL;
	HeapTupleData tuple;

	if (offset != InvalidOffsetNumber)
		return copy_visible_version(heap, buffer, offset, snapshot);

	for (offset = FirstOffsetNumber;
		 offset <= last_offset(BufferGetPage(buffer)); offset++)
	{
		if (heap_page_find_tuple(heap, buffer, offset, &tuple) &&
			is_visible(buffer, &tuple, snapshot))
			copies = lappend(copies, heap_copytuple(&tuple));
	}
	return copies;
}
