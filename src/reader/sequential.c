/*
 * sequential.c
 *	  The sequential detector: recognises walks up through a relation.
 *
 * A streak is a walk over adjacent blocks, which the kernel reads ahead of.
 *
 * A sweep may have gaps.  It serves a join with sorted keys, which learns of its
 * blocks one by one.  Stock gets those in large reads from the kernel, and advice
 * for single blocks would put an end to that.  So the advice runs on ahead as the
 * kernel would, only further.
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "reader/sequential.h"

/* Adjacent ascending blocks after which the kernel reads ahead by itself. */
#define STREAK_LENGTH 4

#define MIN_NEEDED 6
#define MAX_GAP 16
#define MAX_STRAYS 2

/* Takes note of a run, and returns whether it prolongs a streak. */
bool
streak_continues(Streak *streak, BlockRange run)
{
	int before = run.first == streak->end ? streak->length : 0;

	*streak = (Streak){run.first + run.length,
					   Min(before + run.length, STREAK_LENGTH)};
	return before == STREAK_LENGTH;
}

/* How many blocks have been advised beyond the latest run? */
int
sweep_lead(const Sweep *sweep)
{
	return sweep->advised_until > sweep->end && sweep->strays == 0 ?
			   (int) (sweep->advised_until - sweep->end) :
			   0;
}

/*
 * Takes note of a run, and returns how many blocks past it are likely to be
 * needed.  A parallel worker skips the others' shares, so after a jump ahead it
 * is expected to go on for as long as it did before.
 */
static BlockNumber
follow(Sweep *sweep, BlockRange run)
{
	BlockNumber span = sweep->end - sweep->start;
	bool		proven = sweep->needed >= MIN_NEEDED;
	bool		jumps = run.first > (uint64) sweep->end + MAX_GAP;

	/* An index's inner pages lie elsewhere. */
	if (run.first < sweep->end && proven && ++sweep->strays <= MAX_STRAYS)
		return 0;

	if (run.first < sweep->end)
		*sweep = (Sweep){sweep->min_density, .start = run.first};
	else if (jumps || sweep->needed * 100 < (uint64) span * sweep->min_density)
		sweep->start = run.first, sweep->needed = 0;
	sweep->end = run.first + run.length;
	sweep->needed += run.length;
	sweep->strays = 0;

	if (sweep->needed >= MIN_NEEDED)
		return sweep->end - sweep->start;
	return jumps && proven ? span : 0;
}

/* The blocks to advise for a run: itself, more, or none if that has been done. */
BlockRange
sweep_advice_for(Sweep *sweep, BlockRange run, int depth,
				 BlockNumber relation_size)
{
	uint64		ahead;
	BlockNumber from;
	BlockNumber until;

	if (sweep->min_density == SWEEP_NEVER)
		return run;
	ahead = follow(sweep, run);
	if (sweep->strays > 0)
		return run;

	/* It moves on by whole reads. */
	ahead = Min(ahead, (uint64) depth * io_combine_limit);
	from = Max(sweep->advised_until, run.first);
	until = (BlockNumber) Min(sweep->end + ahead, relation_size);
	if (from >= sweep->end &&
		until <= (uint64) from + Min(io_combine_limit, ahead / 2))
		return (BlockRange){from, 0};
	sweep->advised_until = until;
	return (BlockRange){from, (int) (until - from)};
}
