/*
 * hnsw_walk.h
 *	  Goes through an HNSW search before pgvector does, with many reads in flight.
 */
#ifndef PREFETCH_SCAN_HNSW_WALK_H
#define PREFETCH_SCAN_HNSW_WALK_H

#include "am/hnsw_graph.h"

typedef struct HnswWalk HnswWalk;

typedef enum BatchOutcome
{
	BATCH_WALKED,
	BATCH_IS_LAST,	 /* walked as far as is possible or useful */
	BATCH_WAS_CACHED /* given up halfway; the walk cannot go on */
} BatchOutcome;

extern bool			hnsw_scans_iterate(void);
extern HnswWalk	   *hnsw_walk_create(HnswGraph *graph);
extern BatchOutcome hnsw_walk_batch(HnswWalk *walk, int *entries);

#endif
