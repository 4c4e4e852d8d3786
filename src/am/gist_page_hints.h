/*
 * gist_page_hints.h
 *	  Has the pages in a GiST scan's queue read before it gets to them.
 */
#ifndef PREFETCH_SCAN_GIST_PAGE_HINTS_H
#define PREFETCH_SCAN_GIST_PAGE_HINTS_H

#include "am/index_ops.h"
#include "am/search_hints.h"

extern const SearchHintOps gist_hint_ops;

extern int64 gist_fill_bitmap(BitmapSearch *search, TIDBitmap *bitmap);

#endif
