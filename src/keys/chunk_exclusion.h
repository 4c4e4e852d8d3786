/*
 * chunk_exclusion.h
 *	  Foresees which chunks a ChunkAppend will skip for a row's parameters.
 */
#ifndef PREFETCH_SCAN_CHUNK_EXCLUSION_H
#define PREFETCH_SCAN_CHUNK_EXCLUSION_H

#include "nodes/execnodes.h"

#include "keys/formula.h"

typedef struct ChunkExclusion ChunkExclusion;

extern ChunkExclusion *chunk_exclusion_create(const PlanState *child);
extern bool			   chunk_is_excluded(const ChunkExclusion *exclusion,
										 const Operands		  *operands);

#endif
