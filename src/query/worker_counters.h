/*
 * worker_counters.h
 *	  Brings parallel workers' counters to the leader, for EXPLAIN ANALYZE.
 */
#ifndef PREFETCH_SCAN_WORKER_COUNTERS_H
#define PREFETCH_SCAN_WORKER_COUNTERS_H

#include "access/parallel.h"
#include "nodes/execnodes.h"

#include "counters.h"

/* The start of the state of each of our nodes. */
typedef struct CountingNode
{
	CustomScanState css;
	Counters		counters; /* of this process */

	/* The rest is private. */
	Plan	 *plan; /* the real one */
	Plan	 *stand_in;
	Counters *from_workers; /* in the leader */
	Counters *for_leader;	/* in a worker */
} CountingNode;

extern void		worker_counters_begin(CountingNode *node);
extern void		worker_counters_end(CountingNode *node);
extern Counters worker_counters_total(const CountingNode *node);

/* These can serve as the node's methods for shared memory. */
extern Size worker_counters_size(CustomScanState *css,
								 ParallelContext *parallel);
extern void worker_counters_share(CustomScanState *css,
								  ParallelContext *parallel, void *shared);
extern void worker_counters_attach(CustomScanState *css, shm_toc *toc,
								   void *shared);

/* Where a node's own shared state can follow. */
extern void *worker_counters_end_of(void *shared);

#endif
