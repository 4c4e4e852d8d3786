/*
 * hnsw_hints.h
 *	  Decides when a walk runs ahead of an HNSW scan.
 */
#ifndef PREFETCH_SCAN_HNSW_HINTS_H
#define PREFETCH_SCAN_HNSW_HINTS_H

#include "am/search_hints.h"

extern const SearchHintOps hnsw_hint_ops;

#endif
