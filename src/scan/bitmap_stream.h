/*
 * bitmap_stream.h
 *	  Supplies the pages for a Bitmap Heap Scan's read stream.
 */
#ifndef PREFETCH_SCAN_BITMAP_STREAM_H
#define PREFETCH_SCAN_BITMAP_STREAM_H

#include "scan/bitmap_run.h"

typedef struct BitmapStream BitmapStream;

/* Call before the node's first row.  Returns NULL if there is no stream to help. */
extern BitmapStream *bitmap_stream_attach(BitmapRun *run, int depth);
extern void			 bitmap_stream_pause(BitmapStream *stream);

#endif
