/*
 * chunk_exclusion.h
 *	  Foresees which chunks a ChunkAppend will skip for a row's parameters.
 */
#ifndef PREFETCH_SCAN_CHUNK_EXCLUSION_H
#define PREFETCH_SCAN_CHUNK_EXCLUSION_H

#include "rows/early_search.h"

typedef struct ChunkExclusion ChunkExclusion;

extern ChunkExclusion *chunk_exclusion_create(ScanState		  *scan,
											  const Bitmapset *available);
extern bool chunk_is_excluded(ChunkExclusion *exclusion, ExprContext *context,
							  bool keys_may_fail);

#endif
