/*
 * adviser.c
 *	  Advises the kernel of a run, unless its own read-ahead does better.
 *
 * Advice stops that read-ahead, which wins on a fast device, at a low depth or
 * for a lone block.
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "reader/adviser.h"

/* The depth that it takes to match the kernel on adjacent blocks. */
#define KERNEL_DEPTH 4

bool
adviser_is_active(const Adviser *adviser)
{
	return adviser->policy->mode == READ_ADVISED ||
		   (adviser->policy->mode == READ_FORCED &&
			!(io_direct_flags & IO_DIRECT_DATA));
}

static bool
kernel_does_better(const Adviser *adviser, BlockRange run, int depth,
				   bool is_lone)
{
	bool adjacent = run.first == adviser->streak.end;

	if (adviser->policy->mode != READ_ADVISED)
		return false;
	if (!adviser->policy->device_is_slow || depth < KERNEL_DEPTH)
		return adjacent || sweep_ascends(&adviser->sweep);
	return adjacent && is_lone;
}

/* Takes note of a run.  A lone one is a single block, with no read started before it. */
Verdict
adviser_judge(Adviser *adviser, BlockRange run, int depth, bool is_lone)
{
	ReadPolicy *policy = adviser->policy;
	int64		likely_lead = sweep_follow(&adviser->sweep, run);
	Verdict		verdict = {0};

	verdict.declined = kernel_does_better(adviser, run, depth, is_lone);
	policy->sweeps += verdict.declined && sweep_ascends(&adviser->sweep);
	verdict.sequential = streak_continues(&adviser->streak, run);
	verdict.advised = !verdict.declined && adviser_is_active(adviser) &&
					  (!verdict.sequential || policy->device_is_slow);
	if (policy->device_is_slow || policy->mode == READ_FORCED)
		verdict.lead = Min(Min(likely_lead, adviser->max_lead),
						   depth * io_combine_limit);
	return verdict;
}

/* Returns whether that may have put a read in flight. */
bool
adviser_advise(Adviser *adviser, BlockRange run, int64 lead,
			   BlockNumber relation_size)
{
	BlockRange advice = sweep_advice_for(&adviser->sweep, run, lead,
										 relation_size);

	if (advice.length == 0)
		return false;
	adviser->policy->sweeps += sweep_lead(&adviser->sweep) > 0;
	smgrprefetch(RelationGetSmgr(adviser->relation), MAIN_FORKNUM, advice.first,
				 advice.length);
	return read_policy_note_advice(adviser->policy);
}
