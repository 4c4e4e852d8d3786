/*
 * adviser.h
 *	  Advises the kernel of a run, unless its own read-ahead does better.
 */
#ifndef PREFETCH_SCAN_ADVISER_H
#define PREFETCH_SCAN_ADVISER_H

#include "reader/read_policy.h"
#include "reader/sequential.h"

typedef struct Adviser
{
	Relation	relation;
	ReadPolicy *policy;
	int64		max_lead; /* blocks that advice may go beyond those requested */
	Streak		streak;
	Sweep		sweep;
} Adviser;

typedef struct Verdict
{
	bool  declined; /* the run is left to the kernel */
	bool  advised;
	bool  sequential; /* it prolongs a streak */
	int64 lead;		  /* blocks past it that are worth advising too */
} Verdict;

extern bool	   adviser_is_active(const Adviser *adviser);
extern Verdict adviser_judge(Adviser *adviser, BlockRange run, int depth,
							 bool is_lone);
extern bool	   adviser_advise(Adviser *adviser, BlockRange run, int64 lead,
							  BlockNumber relation_size);

#endif
