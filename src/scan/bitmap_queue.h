/*
 * bitmap_queue.h
 *	  Takes pages from a bitmap early, and announces them to the block reader.
 */
#ifndef PREFETCH_SCAN_BITMAP_QUEUE_H
#define PREFETCH_SCAN_BITMAP_QUEUE_H

#include "compat.h"
#include "query/hints.h"
#include "reader/read_policy.h"

typedef struct BitmapQueue BitmapQueue;

/* Takes the bitmap's next page.  Returns false at the end, however often it is asked. */
typedef bool (*BitmapPageSource)(BitmapHeapScanState *node, BitmapPage *page);

extern BitmapQueue *bitmap_queue_create(NodeHints *hints, ReadPolicy *policy,
										BitmapPageSource source);
extern void bitmap_queue_start(BitmapQueue *queue, const BitmapPage *page);
extern bool bitmap_queue_is_idle(const BitmapQueue *queue);

/* For a scan that gets its pages from the queue, and for one that does not. */
extern bool bitmap_queue_next(BitmapQueue *queue, int in_stream,
							  BitmapPage *page);
extern void bitmap_queue_follow(BitmapQueue *queue, BlockNumber block,
								int64 since_us);

extern void bitmap_queue_pause(BitmapQueue *queue, int unconsumed);
extern void bitmap_queue_clear(BitmapQueue *queue);

extern bool bitmap_core_suffices(const ReadPolicy *policy, int in_stream,
								 int depth);

#endif
