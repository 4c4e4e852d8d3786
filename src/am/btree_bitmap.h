/*
 * btree_bitmap.h
 *	  Fills a bitmap from a B-tree, with its leaves read ahead.
 */
#ifndef PREFETCH_SCAN_BTREE_BITMAP_H
#define PREFETCH_SCAN_BTREE_BITMAP_H

#include "am/index_ops.h"

extern int64 btree_fill_bitmap(BitmapSearch *search, TIDBitmap *bitmap);

#endif
