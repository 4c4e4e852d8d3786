/*
 * congestion.h
 *	  Keeps a backend's reads from queueing at a device that can go no faster.
 */
#ifndef PREFETCH_SCAN_CONGESTION_H
#define PREFETCH_SCAN_CONGESTION_H

/* Reads are numbered from 1, in the order in which they start. */
typedef uint64 ReadNumber;

/* The waits by which the device's throughput and latency are measured. */
typedef struct Round
{
	int64 waits;
	int64 latency_us; /* of the reads that were waited for, summed */
	int64 least_latency_us;
	int64 reads; /* that finished, waited for or not */
	int64 elapsed_us;
} Round;

/* One for each device.  Its fields are private; a zeroed one is ready for use. */
typedef struct Congestion
{
	ReadNumber started;
	ReadNumber finished;
	int64	   started_at_us;	/* the latest read */
	int64	   idle_latency_us; /* the least that was seen; 0 at first */

	int	 limit;		/* on started - finished; 0 for none */
	bool held_back; /* has it delayed a read since the last wait? */

	Round	   round;
	ReadNumber round_follows;	 /* earlier reads ran under another limit */
	ReadNumber finished_at_wait; /* as of the last wait */
	int64	   waited_at_us;

	/* The last round without a limit, if its reads queued; else zero. */
	int64 full_rate; /* reads a second */
	int	  full_depth;

	int rounds_left; /* until the limit is lifted, or may be tried again */
	int hold_rounds; /* for which the last limit was set */
	int rest_rounds; /* for which none was tried after the last failure */
} Congestion;

extern bool		  congestion_admits_read(Congestion *congestion, int64 now_us);
extern ReadNumber congestion_note_start(Congestion *congestion, int64 now_us);
extern void congestion_note_finish(Congestion *congestion, ReadNumber read);
extern void congestion_note_wait(Congestion *congestion, ReadNumber read,
								 int64 latency_us, int64 now_us);

/* How many reads all of the backend's readers may have in flight; 0 for any number. */
static inline int
congestion_limit(const Congestion *congestion)
{
	return congestion->limit;
}

#endif
