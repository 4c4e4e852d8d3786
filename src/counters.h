/*
 * counters.h
 *	  What a node has done, for EXPLAIN and for prefetch_scan_stats.
 */
#ifndef PREFETCH_SCAN_COUNTERS_H
#define PREFETCH_SCAN_COUNTERS_H

/* The work of one block reader. */
typedef struct ReadCounters
{
	uint64 requested;  /* blocks whose read was started early */
	uint64 used;	   /* of those, the ones that were then needed */
	uint64 repeats;	   /* requests that the LRU dropped */
	uint64 sequential; /* blocks that were part of an ascending walk */
	uint64 reads;	   /* reads started; each covers adjacent blocks */
	uint64 depth_sum;  /* reads in flight, summed over those starts */
	uint64 waits;	   /* times that a block had not arrived yet */
} ReadCounters;

/* Only uint64 sums belong here: counters_add() treats it as an array. */
typedef struct Counters
{
	uint64		 scans;			  /* executions, rescans included */
	uint64		 lookahead_scans; /* of those, the ones that looked ahead */
	uint64		 index_searches;
	uint64		 entries;		/* index entries that a scan has consumed */
	uint64		 map_checks;	/* reads of the visibility map */
	uint64		 rows_buffered; /* outer rows that were pulled early */
	uint64		 keys_probed;
	ReadCounters heap;
	ReadCounters index;
} Counters;

static inline void
counters_add(Counters *total, const Counters *part)
{
	for (size_t i = 0; i < sizeof(Counters) / sizeof(uint64); i++)
		((uint64 *) total)[i] += ((const uint64 *) part)[i];
}

#endif
