/*
 * index_page.h
 *	  Bounds checks for an index page that may be damaged.
 */
#ifndef PREFETCH_SCAN_INDEX_PAGE_H
#define PREFETCH_SCAN_INDEX_PAGE_H

#include "storage/bufpage.h"

/* Returns the special space, or NULL unless the page has one of this size. */
static inline const void *
index_page_special(Page page, Size size)
{
	const PageHeaderData *header = (const PageHeaderData *) page;

	if (PageIsNew(page) || header->pd_special != BLCKSZ - MAXALIGN(size) ||
		header->pd_lower > header->pd_special)
		return NULL;
	return (const char *) page + header->pd_special;
}

/* For a page that passed that test.  Returns NULL unless the item lies within it. */
static inline void *
index_page_item(Page page, OffsetNumber offset, Size min_size, Size *size)
{
	ItemId item;

	if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
		return NULL;
	item = PageGetItemId(page, offset);
	*size = ItemIdGetLength(item);
	if (*size < min_size ||
		ItemIdGetOffset(item) != MAXALIGN(ItemIdGetOffset(item)) ||
		ItemIdGetOffset(item) + *size > ((PageHeader) page)->pd_special)
		return NULL;
	return (char *) page + ItemIdGetOffset(item);
}

#endif
