/*
 * congestion.c
 *	  Keeps a backend's reads from queueing at a device that can go no faster.
 *
 * A volume that answers in 1.1 ms, with a quota of 3,000 reads a second, is
 * kept busy by 3.3 reads in flight.  At a depth of 16 it delivers no more, and
 * every read, of any connection, takes 5.3 ms.  As in delay-based congestion
 * control, the remedy is to limit the depth to throughput times idle latency.
 *
 *				two rounds with queueing, at the same throughput
 *	 no limit  ------------------------------------------------->  limit
 *			   <-------------------------------------------------
 *				it expires, or throughput needs half the old depth
 *
 * Busy CPUs lengthen reads too, and then depth is what hides the delay.  So a
 * limit has to keep the throughput in every round, and is raised when it does
 * not.  A device under a limit cannot show that it has become faster, so each
 * limit expires, after a longer time whenever the queueing is seen again.
 */
#include "postgres.h"

#include "reader/congestion.h"
#include "tuning.h"

#define US_PER_SECOND INT64CONST(1000000)

/* By Little's law, rounded up. */
static int
depth_for(int64 rate, int64 latency_us)
{
	return (int) Min(rate * latency_us / US_PER_SECOND + 1, MAX_PENDING_BLOCKS);
}

static bool
keeps_up(int64 rate, int64 other_rate)
{
	return rate * 100 >= other_rate * (100 - RATE_TOLERANCE_PERCENT);
}

static int64
least_known(int64 least_us, int64 latency_us)
{
	return least_us == 0 ? latency_us : Min(least_us, latency_us);
}

static int
lengthen(int rounds)
{
	return Min(Max(rounds, 1) * 4, MAX_ROUNDS_UNCHECKED);
}

static void
set_limit(Congestion *congestion, int limit)
{
	if (limit != congestion->limit)
		congestion->round_follows = congestion->started;
	congestion->limit = limit;
}

static void
end_round_without_limit(Congestion *congestion, int64 rate)
{
	const Round *round = &congestion->round;
	int64		 latency_us = round->latency_us / round->waits;
	int64		 earlier_rate = congestion->full_rate;

	/* A queue releases reads one by one; after a lost time slice, all are there. */
	bool queued = latency_us >= QUEUEING_FACTOR * congestion->idle_latency_us &&
				  2 * round->waits >= round->reads;

	congestion->full_rate = queued ? rate : 0;
	congestion->full_depth = queued ? depth_for(rate, latency_us) : 0;
	if (!queued)
		congestion->hold_rounds = 0;

	if (congestion->rounds_left > 0)
		congestion->rounds_left--;
	else if (queued && keeps_up(rate, earlier_rate) &&
			 keeps_up(earlier_rate, rate))
	{
		congestion->hold_rounds = lengthen(congestion->hold_rounds);
		congestion->rounds_left = congestion->hold_rounds;
		set_limit(congestion, depth_for(rate, congestion->idle_latency_us));
	}
}

static void
end_round_with_limit(Congestion *congestion, int64 rate)
{
	int64 limit = congestion->limit;

	if (!keeps_up(rate, congestion->full_rate))
		limit = Max(limit * congestion->full_rate / rate, limit + 1);
	else if (limit >
			 depth_for(congestion->full_rate, congestion->idle_latency_us))
		limit--;

	if (2 * limit > congestion->full_depth)
	{
		/* What looked like queueing may have been one freak among the reads. */
		congestion->idle_latency_us = congestion->round.least_latency_us;
		congestion->hold_rounds = 0;
		congestion->rest_rounds = lengthen(congestion->rest_rounds);
		congestion->rounds_left = congestion->rest_rounds;
		limit = 0;
	}
	else if (--congestion->rounds_left == 0)
		limit = congestion->rest_rounds = 0;
	set_limit(congestion, (int) limit);
}

/* May a read start before its block is needed? */
bool
congestion_admits_read(Congestion *congestion, int64 now_us)
{
	if (congestion->limit == 0)
		return true;

	/* Nobody reports the end of a read whose scan has stopped, or has failed. */
	if (now_us - congestion->started_at_us >
		QUEUEING_FACTOR * congestion->idle_latency_us)
		congestion->finished = congestion->started;

	if (congestion->started - congestion->finished < (uint64) congestion->limit)
		return true;
	congestion->held_back = true;
	return false;
}

ReadNumber
congestion_note_start(Congestion *congestion, int64 now_us)
{
	congestion->started_at_us = now_us;
	return ++congestion->started;
}

/* A device serves reads about in order, so the earlier ones are over too. */
void
congestion_note_finish(Congestion *congestion, ReadNumber read)
{
	/* With a seed, the device may have been forgotten since the read began. */
	congestion->finished = Max(congestion->finished,
							   Min(read, congestion->started));
}

/* The backend has slept until this read finished, which tells its latency. */
void
congestion_note_wait(Congestion *congestion, ReadNumber read, int64 latency_us,
					 int64 now_us)
{
	Round *round = &congestion->round;
	int64  elapsed_us = now_us - congestion->waited_at_us;
	int64  reads, rate;
	bool   had_demand = congestion->limit == 0 || congestion->held_back;

	Assert(latency_us > 0);
	congestion->idle_latency_us = least_known(congestion->idle_latency_us,
											  latency_us);
	congestion_note_finish(congestion, read);
	reads = (int64) (congestion->finished - congestion->finished_at_wait);
	congestion->finished_at_wait = congestion->finished;
	congestion->waited_at_us = now_us;
	congestion->held_back = false;

	/* Time in which the backend had little to read says nothing of the device. */
	if (!had_demand || elapsed_us > 2 * latency_us ||
		read <= congestion->round_follows)
		return;

	round->waits++;
	round->latency_us += latency_us;
	round->least_latency_us = least_known(round->least_latency_us, latency_us);
	round->reads += reads;
	round->elapsed_us += elapsed_us;
	if (round->reads < ROUND_READS)
		return;

	rate = Max(round->reads * US_PER_SECOND / Max(round->elapsed_us, 1), 1);
	if (congestion->limit == 0)
		end_round_without_limit(congestion, rate);
	else
		end_round_with_limit(congestion, rate);
	*round = (Round){0};
}
