/*
 * walk.c
 *	  The sequential detector: recognises walks up through a relation.
 *
 * Blocks 10, 11 are a walk, and so are 10, 13, 12, 16, 15: it may have gaps and
 * jitter, if it moves upward and needs a good share of the blocks on its way.
 *
 * Walks matter because the kernel reads ahead of them for stock, and stops
 * doing so once it is given advice.  So a walk is either left to the kernel, or
 * advised at least as far as the kernel would have gone.  A caller that learns
 * of its blocks only a few at a time, such as a join with sorted keys, needs a
 * "sweep" for that: advice that goes on past the last known block.
 */
#include "postgres.h"

#include "reader/walk.h"
#include "tuning.h"

/* A walk may jump this far ahead, and twice as far back. */
#define NEARBY (2 * KERNEL_READAHEAD)

static inline int64
span_of(const Walk *walk)
{
	return walk->end - walk->start;
}

static bool
is_near(const Walk *walk, int64 block)
{
	return walk->needed > 0 && block >= walk->end - 2 * NEARBY &&
		   block <= Max(walk->end + NEARBY, walk->swept_end);
}

static bool
is_dense(const Walk *walk)
{
	return walk->needed * WALK_MAX_STRIDE >= span_of(walk);
}

static bool
ascends(const Walk *walk)
{
	bool is_gapless = walk->needed == walk->end - walk->origin &&
					  walk->start == walk->origin;

	return is_gapless ||
		   (walk->needed >= SAMPLE_SIZE && is_dense(walk) &&
			walk->end - walk->origin > walk->origin - walk->start);
}

/*
 * A parallel worker skips the other workers' shares of a walk.  So after a long
 * walk, a jump ahead is expected to begin another like it.
 */
static WalkStep
begin_walk(WalkDetector *detector, int64 first, int64 end)
{
	const Walk *last = &detector->previous;
	bool resumes = first > last->end && span_of(last) >= KERNEL_READAHEAD &&
				   ascends(last);

	detector->current = (Walk){first, first, end, end - first, end - first > 1};
	return (WalkStep){.needed = end - first,
					  .likely_next = resumes ? span_of(last) : 0};
}

/* Takes note of the next run of blocks that are needed and not in shared buffers. */
WalkStep
walk_follow(WalkDetector *detector, BlockRange run)
{
	Walk	*walk = &detector->current;
	int64	 first = run.first;
	int64	 end = first + run.length;
	WalkStep step = {0};

	Assert(run.length > 0);
	if (!is_near(walk, first))
	{
		Walk other = detector->previous;

		detector->previous = *walk;
		*walk = other;
		if (!is_near(walk, first))
			return begin_walk(detector, first, end);
	}

	/* A sparse past must not hide a dense present. */
	if (!is_dense(walk) && span_of(walk) > 2 * NEARBY)
	{
		walk->origin = walk->start = first;
		walk->end = end;
		walk->needed = 0;
		walk->has_adjacent = false;
	}

	walk->has_adjacent |= first == walk->end || run.length > 1;
	walk->start = Min(walk->start, first);
	walk->end = Max(walk->end, end);
	walk->needed += run.length;

	step.needed = walk->needed;
	step.is_swept = first >= walk->swept_start && end <= walk->swept_end;
	step.ascends = walk->needed > run.length && first >= walk->origin &&
				   ascends(walk);
	step.kernel_follows = step.ascends && walk->has_adjacent;

	/* The kernel's window starts at four times a read, and then doubles. */
	if (step.ascends)
		step.likely_next = Min(4 * walk->needed,
							   span_of(walk) + KERNEL_READAHEAD);
	return step;
}

/*
 * The blocks to advise for the run just followed, so that advice reaches "lead"
 * blocks past its walk.  There are none if the run has been swept, and the sweep
 * would move on by less than min_length.
 */
BlockRange
walk_sweep(WalkDetector *detector, BlockRange run, int64 lead, int64 min_length,
		   BlockNumber relation_size)
{
	Walk *walk = &detector->current;
	int64 first = run.first;
	int64 end = first + run.length;
	int64 goal = lead > 0 ? Min(walk->end + lead, (int64) relation_size) : end;

	Assert(lead >= 0 && end <= relation_size);
	if (first >= walk->swept_start && end <= walk->swept_end)
	{
		if (goal - walk->swept_end < Max(Min(min_length, lead / 2), 1))
			return (BlockRange){0};
	}
	else if (lead == 0 || first < walk->swept_start)
		return run;
	else if (walk->swept_end == 0 || first > walk->swept_end + NEARBY)
		walk->swept_start = walk->swept_end = first;

	first = walk->swept_end;
	walk->swept_end = goal;
	Assert(goal > first && goal >= end);
	return (BlockRange){(BlockNumber) first, (int) (goal - first)};
}

/* How many blocks have been advised beyond the highest that is needed? */
int64
walk_swept_ahead(const WalkDetector *detector)
{
	return Max(detector->current.swept_end - detector->current.end, 0);
}
