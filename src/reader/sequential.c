/*
 * sequential.c
 *	  The sequential detector: recognises walks up through a relation.
 *
 * A streak is a walk over adjacent blocks, which the kernel reads ahead of.
 *
 * A sweep may have gaps and jitter.  It serves those who learn of their blocks
 * only a few at a time, such as a join with sorted keys.  Stock gets these blocks
 * in large reads from the kernel, and advice for a few would put an end to that.
 * So the advice runs on ahead as the kernel would, only further.
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "reader/sequential.h"

/* Adjacent ascending blocks after which the kernel reads ahead by itself. */
#define STREAK_LENGTH 4

/* A sweep's measures, in blocks. */
#define MIN_NEEDED 4
#define NEARBY 64
#define MIN_LEAD 32
#define MAX_LEAD 256

/* Runs elsewhere that it overlooks, such as an index's inner pages. */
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

/* How many blocks have been advised beyond the highest that is needed? */
int
sweep_lead(const Sweep *sweep)
{
	return sweep->strays > 0 ? 0 :
							   (int) Max(sweep->advised_end - sweep->end, 0);
}

static bool
is_dense(const Sweep *sweep, int min_density)
{
	return sweep->needed >= MIN_NEEDED &&
		   sweep->needed * 100 >= (sweep->end - sweep->start) * min_density;
}

/* Is this a walk that the kernel may read ahead of?  It does not go backwards. */
bool
sweep_ascends(const Sweep *sweep)
{
	return sweep->strays == 0 && is_dense(sweep, SWEEP_IF_DENSE) &&
		   sweep->end - sweep->origin > sweep->origin - sweep->start;
}

/*
 * Takes note of a run, and returns how many blocks past it are likely to be
 * needed: as many as the walk has covered.  A parallel worker skips the others'
 * shares, so after a jump ahead it is expected to do the same again.
 */
int64
sweep_follow(Sweep *sweep, BlockRange run)
{
	int64 first = run.first;
	int64 end = first + run.length;
	int64 span = sweep->end - sweep->start;
	bool  was_dense = is_dense(sweep, sweep->min_density);
	bool  rises = end > sweep->end;
	bool  jumps = first > sweep->end + NEARBY;
	bool  falls = first < sweep->end - 2 * NEARBY;

	if (falls && was_dense && ++sweep->strays <= MAX_STRAYS)
		return 0;
	sweep->strays = 0;
	if (falls || sweep->needed == 0)
		*sweep = (Sweep){sweep->min_density, first, first, end};
	else if (jumps || (!was_dense && span > 2 * NEARBY))
		sweep->origin = sweep->start = first, sweep->needed = 0;
	sweep->start = Min(sweep->start, first);
	sweep->end = Max(sweep->end, end);
	sweep->needed += end - first;

	if (jumps && was_dense)
		return Min(span, MAX_LEAD);
	if (!rises || !is_dense(sweep, sweep->min_density))
		return 0;
	return Min(Max(sweep->end - sweep->start, MIN_LEAD), MAX_LEAD);
}

/* The blocks to advise for a run: itself, more, or none if that has been done. */
BlockRange
sweep_advice_for(Sweep *sweep, BlockRange run, int64 lead,
				 BlockNumber relation_size)
{
	int64 first = run.first;
	int64 end = first + run.length;

	if (lead == 0 && sweep->advised_end == 0)
		return run;
	if (first >= sweep->advised_start && first <= sweep->advised_end &&
		sweep->strays == 0)
	{
		/* It moves on by whole reads. */
		if (end + lead <=
				sweep->advised_end + Min(io_combine_limit, lead / 2) &&
			end <= sweep->advised_end)
			return (BlockRange){0};
		first = sweep->advised_end;
	}
	else if (lead > 0)
		sweep->advised_start = first;
	else
		return run;

	sweep->advised_end = Min(end + lead, (int64) relation_size);
	return (BlockRange){(BlockNumber) first,
						(int) (sweep->advised_end - first)};
}
