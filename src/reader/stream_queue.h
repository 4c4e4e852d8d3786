/*
 * stream_queue.h
 *	  Has a read stream load blocks into shared buffers, in a given order.
 */
#ifndef PREFETCH_SCAN_STREAM_QUEUE_H
#define PREFETCH_SCAN_STREAM_QUEUE_H

#include "utils/relcache.h"

#include "reader/recent_blocks.h"

typedef struct StreamQueue StreamQueue;

/* Called when the stream has room and the queue is empty.  It may add blocks. */
typedef void (*StreamRefill)(void *argument);

extern StreamQueue *stream_queue_create(MemoryContext context,
										Relation relation, uint32 capacity,
										RecentBlocks *recent,
										StreamRefill refill, void *argument);
extern bool			stream_queue_has_room(const StreamQueue *queue, int blocks);
extern uint64		stream_queue_add(StreamQueue *queue, BlockNumber block);
extern void			stream_queue_await(StreamQueue *queue, uint64 ticket);
extern void			stream_queue_release_pins(StreamQueue *queue);
extern void			stream_queue_clear(StreamQueue *queue);

#endif
