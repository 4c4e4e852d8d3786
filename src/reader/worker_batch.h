/*
 * worker_batch.h
 *	  Has the I/O workers copy blocks from the kernel's cache, a batch at a time.
 */
#ifndef PREFETCH_SCAN_WORKER_BATCH_H
#define PREFETCH_SCAN_WORKER_BATCH_H

#include "storage/bufmgr.h"

/* The workers' queue has 63 places. */
#define MAX_BATCH 62

typedef struct WorkerBatch
{
	int					 started;
	int					 finished;
	ReadBuffersOperation reads[MAX_BATCH];
} WorkerBatch;

extern int	  worker_batch_limit(int depth);
extern bool	  worker_batch_is_done(WorkerBatch *batch);
extern void	  worker_batch_begin(WorkerBatch *batch);
extern Buffer worker_batch_add(WorkerBatch *batch, Relation relation,
							   BlockNumber block);
extern void	  worker_batch_submit(void);
extern void	  worker_batch_await(WorkerBatch *batch);

#endif
