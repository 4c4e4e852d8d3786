/*
 * row_queue.h
 *	  Holds rows between a node and its parent, where they cannot be peeked at.
 */
#ifndef PREFETCH_SCAN_ROW_QUEUE_H
#define PREFETCH_SCAN_ROW_QUEUE_H

#include "rows/source.h"

typedef struct RowQueue RowQueue;

/* Call while the executor starts.  The edge may have one already. */
extern RowQueue *row_queue_attach(PlanState *node);

/* Its rows are the current one, and those that it holds. */
extern Source *row_queue_source(RowQueue *queue);
extern bool	   row_queue_may_hold(RowQueue *queue);

#endif
