/*
 * bitmap_heap.h
 *	  Has a Bitmap Heap Scan's pages read ahead.
 *
 * The server's version decides which file implements this: bitmap_stream.c from
 * 18 on, and bitmap_prefetch.c before.
 */
#ifndef PREFETCH_SCAN_BITMAP_HEAP_H
#define PREFETCH_SCAN_BITMAP_HEAP_H

#include "scan/bitmap_run.h"

/* Call once, before the node's first row. */
extern void bitmap_heap_attach(BitmapRun *run, int depth);

#endif
