/*
 * bitmap_queue.c
 *	  Takes pages from a bitmap early, and announces them to the block reader.
 *
 *	 consumed | in core's read stream | waiting here   | still in the bitmap
 *	  3  10   | 11  42  57            | 60  88  91     | 130 . . .
 *				arrived                 handed           taken
 *
 * The reader only gives advice.  The stream still reads every page, so pins,
 * errors and statistics are stock's.  A request lasts until the stream has
 * finished with its page, and so the two together keep to the depth.
 *
 * Before 18 there is no stream.  The scan finds its pages by itself, and the
 * queue only follows it.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"

#include "query/demand.h"
#include "reader/block_reader.h"
#include "reader/distance.h"
#include "reader/observe.h"
#include "scan/bitmap_queue.h"

typedef struct QueuedPage
{
	BitmapPage page;
	bool	   missing; /* from shared buffers, and so requested */
} QueuedPage;

struct BitmapQueue
{
	NodeHints		*hints;
	BitmapPageSource source;
	ReadPolicy		*policy;
	BlockReader		*reader;
	int				 depth;

	/* How far to look. */
	Patience  patience;
	Allowance allowance;
	bool	  all_needed; /* the scan is certain to run to its end */
	int		  max_waiting;
	bool	  keeps_shared_pages; /* what it takes is lost to other processes */
	Share	  share;
	int		  in_stream; /* once it had the page that was handed on last */

	int64 handed_at_us; /* 0 if the time since then was not the stream's */

	/* A ring, with arrived <= handed <= taken. */
	uint32	   mask;
	uint64	   arrived;
	uint64	   handed;
	uint64	   taken;
	uint64	   prefetched; /* see prefetch_as_node_would() */
	QueuedPage pages[FLEXIBLE_ARRAY_MEMBER];
};

BitmapQueue *
bitmap_queue_create(NodeHints *hints, ReadPolicy *policy,
					BitmapPageSource source)
{
	const BitmapHeapScanState *node = castNode(BitmapHeapScanState,
											   hints->node);
	Relation				   heap = node->ss.ss_currentRelation;
	int						   depth = read_depth(heap);
	int	   full_reads = Max(depth * io_combine_limit, KERNEL_READAHEAD);
	uint32 capacity = pg_nextpower2_32(Min(2 * full_reads, MAX_PENDING_BLOCKS));
	BitmapQueue *queue =
		palloc(offsetof(BitmapQueue, pages) + sizeof(QueuedPage) * capacity);

	*queue = (BitmapQueue){
		.hints = hints,
		.source = source,
		.policy = policy,
		.reader = block_reader_create(heap, policy, LIMITED_BY_CALLER,
									  &hints->counters.heap),
		.depth = depth,
		.max_waiting = (int) capacity,
		.keeps_shared_pages = BITMAP_SCANS_USE_STREAM && node->pstate != NULL,
		.mask = capacity - 1,
	};

	/* The bitmap names every page, so there is no need to guess at more. */
	block_reader_limit_sweeps(queue->reader, 0);

	/* However quick a process has been, its next pages may be slow ones. */
	if (node->pstate)
		queue->max_waiting = Max(2 * depth, KERNEL_READAHEAD);
	return queue;
}

static inline QueuedPage *
page_at(BitmapQueue *queue, uint64 position)
{
	return &queue->pages[position & queue->mask];
}

/* Adds the page that has been stored at the end of the ring. */
static void
admit(BitmapQueue *queue)
{
	QueuedPage *entry = page_at(queue, queue->taken++);

	Assert(queue->taken - queue->arrived <= (uint64) queue->mask + 1);
	entry->missing = patience_remains(&queue->patience) &&
					 block_reader_request(queue->reader, entry->page.blockno) ==
						 InvalidBuffer;
	if (entry->missing)
	{
		queue->allowance.unused++;
		patience_note_miss(&queue->patience,
						   read_policy_hints_per_read(queue->policy));
	}
	else
		patience_note_hits(&queue->patience, 1);
}

/*
 * Takes over after a miss.  The page, unless NULL, has just come from the bitmap
 * and is the next to be handed on.
 */
void
bitmap_queue_start(BitmapQueue *queue, const BitmapPage *page)
{
	Assert(bitmap_queue_is_idle(queue));
	queue->arrived = queue->taken;
	queue->all_needed = demand_on_node(queue->hints->node).rows == ALL_ROWS;
	queue->handed_at_us = 0;
	if (queue->keeps_shared_pages)
	{
		queue->share = (Share){.used_at_us = clock_us()};
		queue->in_stream = 0;
	}
	patience_note_miss(&queue->patience,
					   read_policy_hints_per_read(queue->policy));
	if (page)
	{
		page_at(queue, queue->taken)->page = *page;
		admit(queue);
	}
}

/* The stream has finished with all but the last so many pages that it was given. */
static void
retire_arrivals(BitmapQueue *queue, int in_stream)
{
	/* A stream that holds more than the ring does needs no help with those. */
	in_stream = Min(in_stream, (int) queue->mask);

	while (queue->arrived + in_stream < queue->handed)
	{
		const QueuedPage *entry = page_at(queue, queue->arrived++);

		if (!entry->missing)
			continue;
		if (queue->handed_at_us != 0)
			block_reader_note_wait(queue->reader, entry->page.blockno,
								   queue->handed_at_us);
		queue->handed_at_us = 0;
		block_reader_retire(queue->reader, entry->page.blockno, true);
		queue->allowance.unused--;
		queue->allowance.used++;
	}
}

/*
 * Unless its reads queue for I/O workers, core keeps a fast device busy once it
 * has got going, and more advice would only add to the CPU's work.
 */
static bool
core_can_suffice(const ReadPolicy *policy)
{
	return !io_workers_do_reads() &&
		   read_policy_latency_us(policy) <= SLOW_READ_US;
}

/* Has it got going, with so many pages ahead of the scan? */
bool
bitmap_core_suffices(const ReadPolicy *policy, int in_stream, int depth)
{
	return in_stream + 1 >= depth && core_can_suffice(policy);
}

/* The page that is about to be handed on counts as waiting. */
static inline int
max_waiting(const BitmapQueue *queue)
{
	if (!queue->keeps_shared_pages)
		return queue->max_waiting;
	return Min(1 + share_blocks(&queue->share), queue->max_waiting);
}

static bool
may_take_early(const BitmapQueue *queue)
{
	return patience_remains(&queue->patience) &&
		   (queue->all_needed || allowance_left(&queue->allowance) > 0) &&
		   queue->taken - queue->arrived <= queue->mask &&
		   queue->taken - queue->handed < (uint64) max_waiting(queue) &&
		   block_reader_room(queue->reader) > 0 &&
		   (block_reader_pending(queue->reader) < queue->depth ||
			!core_can_suffice(queue->policy));
}

/* Returns false at the end of the bitmap. */
static bool
take_page(BitmapQueue *queue)
{
	if (!queue->source((BitmapHeapScanState *) queue->hints->node,
					   &page_at(queue, queue->taken)->page))
		return false;
	admit(queue);
	return true;
}

static void
look_ahead(BitmapQueue *queue)
{
	hints_note_activity(queue->hints);
	if (!read_policy_looks_ahead(queue->policy))
		queue->patience = (Patience){0};
	while (may_take_early(queue) && take_page(queue))
		;
	block_reader_start(queue->reader);
}

/* A stream asks for several pages at a time, so the pace is that of those it gives up. */
static void
note_pace(BitmapQueue *queue, int in_stream)
{
	share_note_use(&queue->share, Max(queue->in_stream - in_stream, 0),
				   clock_us(), read_policy_latency_us(queue->policy));
	queue->in_stream = in_stream + 1;
}

/*
 * Returns the stream's next page, or false at the end of the bitmap.  The stream
 * has yet to wait for the last "in_stream" pages that it was given.
 */
bool
bitmap_queue_next(BitmapQueue *queue, int in_stream, BitmapPage *page)
{
	/* The oldest reads have left the device, and are passing through a worker. */
	retire_arrivals(queue, io_workers_do_reads() ?
							   in_stream - in_stream / WORKER_HANDOFF_DIVISOR :
							   in_stream);
	if (queue->keeps_shared_pages)
		note_pace(queue, in_stream);
	if (bitmap_core_suffices(queue->policy, in_stream, queue->depth))
		queue->patience = (Patience){0};
	if (queue->handed == queue->taken)
		take_page(queue);
	look_ahead(queue);

	if (queue->handed == queue->taken)
		return false;
	*page = page_at(queue, queue->handed++)->page;
	queue->handed_at_us = clock_us();
	return true;
}

/*
 * The reader stops advising when blocks turn out to be in the kernel's cache.
 * Those that still wait here need not be, and the node's iterator is past them.
 */
static void
prefetch_as_node_would(BitmapQueue *queue)
{
	Relation heap = ((ScanState *) queue->hints->node)->ss_currentRelation;
	uint64	 end = Min(queue->taken, queue->handed + queue->depth);

	for (queue->prefetched = Max(queue->prefetched, queue->handed);
		 queue->prefetched < end; queue->prefetched++)
	{
		const QueuedPage *entry = page_at(queue, queue->prefetched);

		if (entry->missing)
			PrefetchBuffer(heap, MAIN_FORKNUM, entry->page.blockno);
	}
}

/* The scan has read this block, and began to at that clock_us(), or at 0 if unknown. */
void
bitmap_queue_follow(BitmapQueue *queue, BlockNumber block, int64 since_us)
{
	int pending;

	while (queue->handed < queue->taken &&
		   page_at(queue, queue->handed)->page.blockno <= block)
	{
		/* An earlier page went to another process of a parallel scan. */
		queue->handed_at_us =
			page_at(queue, queue->handed++)->page.blockno == block ? since_us :
																	 0;
		retire_arrivals(queue, 0);
	}

	/* With no hit among the pages ahead, the node would do the same by itself. */
	pending = block_reader_pending(queue->reader);
	if (queue->taken - queue->arrived == (uint64) pending &&
		bitmap_core_suffices(queue->policy, pending, queue->depth))
		queue->patience = (Patience){0};
	look_ahead(queue);
	if (!read_policy_looks_ahead(queue->policy))
		prefetch_as_node_would(queue);
}

/* If so, the scan can do without it until the next miss. */
bool
bitmap_queue_is_idle(const BitmapQueue *queue)
{
	return !patience_remains(&queue->patience) &&
		   queue->handed == queue->taken &&
		   block_reader_pending(queue->reader) == 0;
}

/*
 * The scan has stopped short of the last so many pages that the stream was
 * given.  It may go on much later, as a cursor does, or never.
 */
void
bitmap_queue_pause(BitmapQueue *queue, int unconsumed)
{
	queue->handed_at_us = 0;
	queue->all_needed = false;
	retire_arrivals(queue, unconsumed);
}

/* Forgets all pages.  What they wasted still counts against the allowance. */
void
bitmap_queue_clear(BitmapQueue *queue)
{
	block_reader_reset(queue->reader);
	queue->arrived = queue->handed = queue->taken;
	queue->patience = (Patience){0};
}
