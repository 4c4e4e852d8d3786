/*
 * lookahead.c
 *	  Decides how far the TID queue reaches, and announces its blocks.
 *
 * "Near" is the cached pipeline: a few dozen entries, all from the index page
 * that the scan is on anyway.  "Far" reaches as far as it takes to keep the
 * reader's window full.  Every miss adds to the patience for that search, and
 * every entry takes from it.  So it ends by itself in a cached stretch, and a
 * nearly all-visible scan does not walk the index in search of one block.
 *
 * An entry yields one row at most.  A query that is certain to take 100 more
 * rows thus needs the next 100 entries, and working on those early wastes
 * nothing.  Anything beyond them has to be earned; see reader/distance.h.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "scan/lookahead.h"

/* The near reach is topped up to this when only the CPU's pipeline is left. */
#define NEAR_ENTRIES (PIPELINE_ENTRIES + 1 + BATCH_ENTRIES)

/* No patience lasts longer. */
#define MAX_QUEUED (ENTRIES_PER_MISS * PATIENCE_MISSES)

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
	patience_note_miss(&lookahead->patience, ENTRIES_PER_MISS);
}

static inline bool
reaches_far(const Lookahead *lookahead)
{
	return lookahead->was_far &&
		   (patience_remains(&lookahead->patience) ||
			read_policy_mode(lookahead->policy) == READ_FORCED);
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
	return queue->leaves_read > SAMPLE_SIZE &&
		   queue->head - queue->start <
			   PIPELINE_ENTRIES / 2 * queue->leaves_read;
}

/* Would the scan be better off by itself? */
bool
lookahead_is_idle(const Lookahead *lookahead)
{
	const TidQueue *queue = &lookahead->queue;
	ReadMode		mode;

	if (queue->head < queue->tail || queue->ended ||
		(lookahead->helps_when_cached && !has_sparse_leaves(queue)) ||
		lookahead_is_reading(lookahead))
		return false;
	mode = read_policy_mode(lookahead->policy);
	return mode == READ_ON_DEMAND ||
		   (mode != READ_FORCED && !patience_remains(&lookahead->patience));
}

/* Announces the queued blocks up to a position, or until that many were missing. */
static void
announce(Lookahead *lookahead, uint64 until, int room)
{
	const TidQueue *queue = &lookahead->queue;
	uint64			position = lookahead->announced;
	BlockNumber		last = lookahead->last_announced;
	int				repeats = 0;

	Assert(queue->head <= position && until <= queue->tail);
	patience_note_hits(&lookahead->patience, until - position);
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

/*
 * Will a step find its entry within a page or so?  Keys that only filter, such
 * as one on an index's second column, may send it through the whole index.
 */
static bool
steps_are_short(const TidQueue *queue)
{
	if (queue->search_hints->ops)
		return queue->search_hints->ops->next_is_at_hand(queue->search_hints);
	return queue->leaf_hints ? leaf_hints_keys_bound_scan(queue->leaf_hints) :
							   queue->scan->numberOfKeys == 0;
}

/*
 * May the scan read on in the index while entries are queued?  For entries that
 * may not be needed, it gets no further ahead than the consumer has come.
 */
static bool
may_step_early(const Lookahead *lookahead, RowDemand demand)
{
	const TidQueue *queue = &lookahead->queue;
	int64			queued = (int64) (queue->tail - queue->head);
	int64 consumed_leaves = (int64) queue->leaves_read - queue->held.count;

	if (queue->ended || queue->source == TIDS_PEEKED)
		return false;

	if (tid_queue_bytes(queue) >= (Size) work_mem * 1024 ||
		(queue->source == TIDS_FROM_LEAVES &&
		 !queue->am->leaves->can_hold(queue->scan)))
		return false;

	if (queued < demand.at_least)
		return true;
	if (!steps_are_short(queue))
		return false;
	if (queue->source == TIDS_PULLED)
		return queued <= distance_earned(queue->head - queue->start);

	/* The step may have to wait, which early reads must have made up for. */
	if (lookahead->counters->used < FREE_BLOCKS &&
		read_policy_mode(lookahead->policy) != READ_FORCED)
		return false;

	/* A scan that is rescanned must not waste a leaf each time. */
	if (lookahead->leaves_abandoned >=
		distance_earned(lookahead->counters->used))
		return false;

	/* Leaf hints draw on the same allowance, and get half of it. */
	return queue->held.count * (leaf_hints_active(queue->leaf_hints) ? 2 : 1) <
		   consumed_leaves;
}

/* Adds the first entry of the next index page.  Returns false at the end. */
static bool
step(TidQueue *queue, RowDemand demand)
{
	int64 held = queue->held.count + (queue->head < queue->tail);
	int64 leaves_to_hint = distance_earned(queue->leaves_read - held) - held;

	return tid_queue_step(queue, demand.at_least == PG_INT64_MAX ?
									 PG_INT64_MAX :
									 leaves_to_hint);
}

/* Adds entries, reading the index for them only in a far reach. */
static bool
extend_queue(Lookahead *lookahead, RowDemand demand, uint64 leaves_before)
{
	if (tid_queue_copy(&lookahead->queue, BATCH_ENTRIES) > 0)
		return true;
	if (!reaches_far(lookahead) || !may_step_early(lookahead, demand))
		return false;

	/*
	 * No table read can start until a block is used, so a long search would
	 * leave them idle.  A leaf for each used block keeps the window filled.
	 */
	if (lookahead->queue.leaves_read > leaves_before &&
		block_reader_is_busy(lookahead->reader))
		return false;

	/* The step may wait, and the device can work meanwhile. */
	block_reader_start(lookahead->reader);
	CHECK_FOR_INTERRUPTS();
	return step(&lookahead->queue, demand);
}

/*
 * Blocks that are certain to be needed are no waste.  A scan that can find them
 * all in good time needs no sweep, and under a LIMIT one stops short of the
 * likely end.
 */
static void
set_reader_limits(Lookahead *lookahead, RowDemand demand)
{
	const TidQueue	   *queue = &lookahead->queue;
	const ReadCounters *seen = lookahead->counters;
	bool				is_certain = demand.at_least >= demand.at_most;
	int64				max_lead = 0;

	if (!queue->ended && (!is_certain || queue->source == TIDS_PEEKED))
	{
		int64 unqueued = demand.at_most - (int64) (queue->tail - queue->head);
		int64 per_block = seen->repeats / Max(seen->requested, 1) + 1;

		max_lead = unqueued / (per_block + 1) - 1;
	}
	block_reader_limit_sweeps(lookahead->reader, max_lead);
	block_reader_limit_waste(lookahead->reader, is_certain ? LIMITED_BY_CALLER :
															 LIMITED_BY_READER);
}

/*
 * Makes sure that there is an entry to consume, and looks ahead of it.  Returns
 * false at the end of the scan.
 */
bool
lookahead_advance(Lookahead *lookahead, RowDemand demand)
{
	TidQueue *queue = &lookahead->queue;
	bool	  far = read_policy_looks_ahead(lookahead->policy);
	uint64	  limit = queue->head +
				   (far ? Min(demand.at_most, MAX_QUEUED) : MAX_QUEUED);
	uint64 near = queue->head +
				  (lookahead->helps_when_cached ? NEAR_ENTRIES : 1);
	uint64 leaves_before = queue->leaves_read;
	bool   stuck = false;

	if (queue->head == queue->tail &&
		tid_queue_copy(queue, BATCH_ENTRIES) == 0 && !step(queue, demand))
		return false;

	/* Misses that were announced while reading on demand were not taken up. */
	if (far && !lookahead->was_far)
	{
		lookahead->announced = queue->head;
		lookahead->last_announced = lookahead->fetch.block;
		lookahead_note_miss(lookahead);
	}
	lookahead->was_far = far;
	if (far)
		set_reader_limits(lookahead, demand);
	lookahead->announced = Max(lookahead->announced, queue->head);

	while (lookahead->announced < limit &&
		   (lookahead->announced < near || reaches_far(lookahead)))
	{
		int room = far ? block_reader_room(lookahead->reader) : 1;

		if (room <= 0)
			break;
		if (lookahead->announced == queue->tail &&
			!extend_queue(lookahead, demand, leaves_before))
		{
			stuck = !far;
			break;
		}
		announce(lookahead,
				 Min(Min(queue->tail, limit),
					 lookahead->announced + BATCH_ENTRIES),
				 room);
	}
	if (far)
		block_reader_start(lookahead->reader);

	Assert(queue->head < queue->tail);
	lookahead->advance_at = stuck ?
								queue->tail :
								Min(queue->tail, queue->head + BATCH_ENTRIES);
	return true;
}
