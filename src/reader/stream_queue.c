/*
 * stream_queue.c
 *	  Has a read stream load blocks into shared buffers, in a given order.
 *
 * The stream is never given a hit, so its distance does not decay.  Its pins are
 * dropped as its reads complete, and the LRU is told where each block went: the
 * consumer pins a block when it gets there.
 */
#include "postgres.h"

#include "reader/guarded_io.h"
#include "reader/stream_queue.h"
#include "tuning.h"

struct StreamQueue
{
	GuardedIO	  io;
	RecentBlocks *recent;
	StreamRefill  refill;
	void		 *refill_argument;

	/* A ring, with arrived <= sent <= queued. */
	uint32		mask;
	uint64		arrived;
	uint64		sent;
	uint64		queued;
	BlockNumber blocks[FLEXIBLE_ARRAY_MEMBER];
};

static BlockNumber
next_block(ReadStream *stream, void *argument, void *per_buffer_data)
{
	StreamQueue *queue = argument;

	if (queue->sent == queue->queued)
		queue->refill(queue->refill_argument);
	if (queue->sent == queue->queued)
		return InvalidBlockNumber;
	return queue->blocks[queue->sent++ & queue->mask];
}

StreamQueue *
stream_queue_create(MemoryContext context, Relation relation, uint32 capacity,
					RecentBlocks *recent, StreamRefill refill, void *argument)
{
	StreamQueue *queue = MemoryContextAlloc(context,
											offsetof(StreamQueue, blocks) +
												sizeof(BlockNumber) * capacity);

	Assert((capacity & (capacity - 1)) == 0);
	*queue = (StreamQueue){
		.io = {relation, context, next_block, queue},
		.recent = recent,
		.refill = refill,
		.refill_argument = argument,
		.mask = capacity - 1,
	};
	return queue;
}

/* No stream is opened with fewer pins to spare than a scan starts out with. */
bool
stream_queue_has_room(const StreamQueue *queue, int blocks)
{
	return queue->queued - queue->arrived + blocks <= queue->mask + 1 &&
		   guarded_io_can_stream(&queue->io, FREE_BLOCKS);
}

/* Returns the block's ticket, which is never 0. */
uint64
stream_queue_add(StreamQueue *queue, BlockNumber block)
{
	Assert(queue->queued - queue->arrived <= queue->mask);
	queue->blocks[queue->queued & queue->mask] = block;
	return ++queue->queued;
}

/* Runs the stream until the ticket's block has arrived, or cannot. */
void
stream_queue_await(StreamQueue *queue, uint64 ticket)
{
	Assert(ticket <= queue->queued);
	while (queue->arrived < ticket)
	{
		BlockNumber block;
		Buffer		buffer = InvalidBuffer;

		if (guarded_io_can_stream(&queue->io, 1))
			buffer = guarded_io_stream_next(&queue->io, &block);
		if (buffer == InvalidBuffer)
		{
			stream_queue_clear(queue);
			return;
		}
		queue->arrived++;
		Assert(queue->arrived <= queue->sent);
		recent_blocks_remember(queue->recent, block, buffer);
	}
}

/* Blocks that the stream has not taken yet stay queued. */
void
stream_queue_release_pins(StreamQueue *queue)
{
	guarded_io_close(&queue->io);
	queue->arrived = queue->sent;
}

void
stream_queue_clear(StreamQueue *queue)
{
	guarded_io_close(&queue->io);
	queue->arrived = queue->sent = queue->queued;
}
