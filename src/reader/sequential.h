/*
 * sequential.h
 *	  The sequential detector: recognises walks up through a relation.
 */
#ifndef PREFETCH_SCAN_SEQUENTIAL_H
#define PREFETCH_SCAN_SEQUENTIAL_H

#include "storage/block.h"

typedef struct Streak
{
	BlockNumber end;
	int			length;
} Streak;

/* The share of the blocks on its way that a walk has to need, in per cent. */
#define SWEEP_IF_GAPLESS 75
#define SWEEP_IF_DENSE 25

typedef struct Sweep
{
	int min_density;

	/* The rest is private. */
	int64 origin; /* the first block needed */
	int64 start;
	int64 end;
	int64 needed; /* blocks between those */
	int64 advised_start;
	int64 advised_end;
	int	  strays; /* runs elsewhere, since the last one here */
} Sweep;

typedef struct BlockRange
{
	BlockNumber first;
	int			length;
} BlockRange;

extern bool		  streak_continues(Streak *streak, BlockRange run);
extern int64	  sweep_follow(Sweep *sweep, BlockRange run);
extern int		  sweep_lead(const Sweep *sweep);
extern bool		  sweep_ascends(const Sweep *sweep);
extern BlockRange sweep_advice_for(Sweep *sweep, BlockRange run, int64 lead,
								   BlockNumber relation_size);

#endif
