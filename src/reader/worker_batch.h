/*
 * worker_batch.h
 *	  Has the I/O workers copy blocks from the kernel's cache, a batch at a time.
 */
#ifndef PREFETCH_SCAN_WORKER_BATCH_H
#define PREFETCH_SCAN_WORKER_BATCH_H

#include "utils/relcache.h"

#include "reader/request_window.h"

typedef struct WorkerBatch WorkerBatch;

extern int			worker_batch_limit(void);
extern WorkerBatch *worker_batch_create(MemoryContext context,
										Relation	  relation);
extern int	worker_batch_start(WorkerBatch *batch, RequestWindow *window,
							   int64 allowance);
extern void worker_batch_warm_next(const RequestWindow *window);
extern void worker_batch_await(WorkerBatch *batch);

#endif
