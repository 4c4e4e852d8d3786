/*
 * bitmap_index.h
 *	  Lets a kind of index read its pages ahead under a Bitmap Index Scan.
 */
#ifndef PREFETCH_SCAN_BITMAP_INDEX_H
#define PREFETCH_SCAN_BITMAP_INDEX_H

#include "scan/bitmap_run.h"

/* Covers every index scan below the node.  Call once, before its first row. */
extern void bitmap_index_attach(BitmapRun *run);

#endif
