/*
 * walk.h
 *	  The sequential detector: recognises walks up through a relation.
 */
#ifndef PREFETCH_SCAN_WALK_H
#define PREFETCH_SCAN_WALK_H

#include "storage/block.h"

typedef struct BlockRange
{
	BlockNumber first;
	int			length;
} BlockRange;

/* Needed blocks that lie near each other.  Its fields are private to walk.c. */
typedef struct Walk
{
	int64 origin; /* the first block that was needed */
	int64 start;  /* the lowest */
	int64 end;	  /* just past the highest */
	int64 needed; /* how many between those */
	bool  has_adjacent;
	int64 swept_start; /* the blocks that sweeps have advised */
	int64 swept_end;
} Walk;

/* A zeroed one is ready for use. */
typedef struct WalkDetector
{
	Walk current;
	Walk previous; /* so that one read elsewhere does not end a walk */
} WalkDetector;

/* What the detector makes of a run of blocks. */
typedef struct WalkStep
{
	bool  ascends;		  /* it continues a walk up through the relation */
	bool  kernel_follows; /* which the kernel would read ahead of */
	bool  is_swept;		  /* it has been advised already */
	int64 needed;		  /* blocks in the walk so far */
	int64 likely_next;	  /* blocks past the walk that it may go on to */
} WalkStep;

extern WalkStep	  walk_follow(WalkDetector *detector, BlockRange run);
extern BlockRange walk_sweep(WalkDetector *detector, BlockRange run, int64 lead,
							 int64 min_length, BlockNumber relation_size);
extern int64	  walk_swept_ahead(const WalkDetector *detector);

#endif
