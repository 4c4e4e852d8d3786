/*
 * lookahead.c
 *	  Decides how far the TID queue reaches, and announces its blocks.
 *
 * "Near" is the cached pipeline: a few dozen entries, all from the index page
 * that the scan is on anyway.  "Far" reaches as far as it takes to keep the
 * reader's window full.  That search is paid for by patience, which every miss
 * earns and every entry spends, so it ends by itself in a cached stretch, and
 * a nearly all-visible scan does not walk the index in search of one block.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "scan/lookahead.h"

/* The near reach is topped up to the high mark when it falls to the low one. */
#define NEAR_LOW 16
#define NEAR_HIGH 80
#define COPY_SIZE 64

#define MAX_QUEUED 32768

#define SPARSE_SAMPLE 8
#define MIN_ENTRIES_PER_LEAF 6

#define PATIENCE_PER_MISS 2048
#define PATIENCE_PER_LOOKUP 3
#define MAX_PATIENCE 32768

void
lookahead_take_over(Lookahead *lookahead, ScanDirection direction)
{
	tid_queue_take_over(&lookahead->queue, direction);
	heap_fetch_take_over(&lookahead->fetch);
	block_reader_take_over(lookahead->reader, lookahead->fetch.block);
	lookahead->advance_at = 0;
	lookahead->last_announced = lookahead->fetch.block;
}

void
lookahead_note_miss(Lookahead *lookahead)
{
	lookahead->patience = Min(Max(lookahead->patience, 0) + PATIENCE_PER_MISS,
							  MAX_PATIENCE);
}

static inline bool
reaches_far(const Lookahead *lookahead)
{
	return lookahead->policy->mode == READ_FORCED ||
		   (read_policy_looks_ahead(lookahead->policy) &&
			lookahead->patience > 0);
}

/* Are any reads under way or planned? */
bool
lookahead_is_reading(const Lookahead *lookahead)
{
	return block_reader_pending(lookahead->reader) > 0 ||
		   (lookahead->queue.leaf_hints &&
			leaf_hints_active(lookahead->queue.leaf_hints));
}

/* As for a scattered list: too few entries at a time to fill the pipeline. */
static inline bool
has_sparse_leaves(const TidQueue *queue)
{
	return queue->leaves_read >= SPARSE_SAMPLE &&
		   queue->head - queue->start <
			   MIN_ENTRIES_PER_LEAF * queue->leaves_read;
}

/* Would the scan be better off by itself? */
bool
lookahead_is_idle(const Lookahead *lookahead)
{
	const TidQueue *queue = &lookahead->queue;

	return queue->head == queue->tail && !queue->ended &&
		   (!lookahead->helps_when_cached || has_sparse_leaves(queue)) &&
		   !reaches_far(lookahead) && !lookahead_is_reading(lookahead);
}

/* Announces the queued blocks up to a position, or until that many were missing. */
static void
announce(Lookahead *lookahead, uint64 until, int room)
{
	const TidQueue *queue = &lookahead->queue;
	uint64			position = lookahead->announced;
	BlockNumber		last = lookahead->last_announced;
	int				repeats = 0;

	lookahead->patience = Max(lookahead->patience - (int) (until - position),
							  0);
	while (position < until && room > 0)
	{
		QueuedTid *entry = tid_queue_at(queue, position++);
		int		   pending;

		if (entry->all_visible)
			continue;
		if (entry->block == last)
		{
			repeats++;
			continue;
		}
		last = entry->block;
		lookahead->patience -= PATIENCE_PER_LOOKUP;
		if (!lookahead->was_far)
		{
			entry->hint = block_reader_request(lookahead->reader, last);
			continue;
		}

		pending = block_reader_pending(lookahead->reader);
		entry->hint = block_reader_request(lookahead->reader, last);
		if (block_reader_pending(lookahead->reader) > pending)
		{
			lookahead_note_miss(lookahead);
			room--;
		}
	}
	if (lookahead->was_far)
		lookahead->counters->repeats += repeats;
	lookahead->announced = position;
	lookahead->last_announced = last;
}

/* Adds entries, reading the index for them only in a far reach. */
static bool
extend_queue(Lookahead *lookahead)
{
	if (tid_queue_copy(&lookahead->queue, COPY_SIZE) > 0)
		return true;
	if (!reaches_far(lookahead) || !tid_queue_may_step_early(&lookahead->queue))
		return false;

	/* The step may wait, and the device can work meanwhile. */
	block_reader_start(lookahead->reader);
	CHECK_FOR_INTERRUPTS();
	return tid_queue_step(&lookahead->queue);
}

/* A peek ends with its leaf.  Under a LIMIT, a sweep stops short of the likely end. */
static void
allow_sweeps(Lookahead *lookahead, int64 rows_wanted)
{
	const ReadCounters *seen = lookahead->counters;
	int64 queued = (int64) (lookahead->queue.tail - lookahead->queue.head);
	int64 per_block = (int64) (seen->repeats / Max(seen->requested, 1)) + 2;

	block_reader_allow_sweeps(lookahead->reader, SWEEP_IF_GAPLESS,
							  (rows_wanted - queued) / per_block - 1);
}

/*
 * Makes sure that there is an entry to consume, and looks ahead of it.  Returns
 * false at the end of the scan.  rows_wanted is the most that a LIMIT will take:
 * an entry yields one row at most, so the query needs that many entries.
 */
bool
lookahead_advance(Lookahead *lookahead, int64 rows_wanted)
{
	TidQueue *queue = &lookahead->queue;
	bool	  far = read_policy_looks_ahead(lookahead->policy);
	uint64	  limit = queue->head +
				   (far ? Min(rows_wanted, MAX_QUEUED) : MAX_QUEUED);
	uint64 near = queue->head + (lookahead->helps_when_cached ? NEAR_HIGH : 1);
	bool   stuck = false;

	if (queue->head == queue->tail && tid_queue_copy(queue, COPY_SIZE) == 0 &&
		!tid_queue_step(queue))
		return false;

	/* Misses that were announced while reading on demand were not taken up. */
	if (far && !lookahead->was_far)
	{
		lookahead->announced = queue->head;
		lookahead->last_announced = lookahead->fetch.block;
		lookahead_note_miss(lookahead);
	}
	lookahead->was_far = far;
	if (far && queue->source == TIDS_PEEKED)
		allow_sweeps(lookahead, rows_wanted);
	lookahead->announced = Max(lookahead->announced, queue->head);

	while (lookahead->announced < limit &&
		   (lookahead->announced < near || reaches_far(lookahead)))
	{
		int room = far ? block_reader_room(lookahead->reader) : 1;

		if (room <= 0)
			break;
		if (lookahead->announced == queue->tail && !extend_queue(lookahead))
		{
			stuck = !far;
			break;
		}
		announce(lookahead,
				 Min(Min(queue->tail, limit), lookahead->announced + COPY_SIZE),
				 room);
	}
	if (far)
		block_reader_start(lookahead->reader);

	if (stuck)
		lookahead->advance_at = queue->tail;
	else
		lookahead->advance_at = Min(queue->tail,
									queue->head + (NEAR_HIGH - NEAR_LOW));
	return true;
}
