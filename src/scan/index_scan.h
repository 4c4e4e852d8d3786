/*
 * index_scan.h
 *	  The PrefetchIndexScan and PrefetchIndexOnlyScan nodes.
 */
#ifndef PREFETCH_SCAN_INDEX_SCAN_H
#define PREFETCH_SCAN_INDEX_SCAN_H

#include "access/skey.h"
#include "nodes/execnodes.h"

/* The keys of a running index scan or index-only scan, ours or stock's. */
typedef struct ScanKeys
{
	Relation			 index;
	ScanKey				 keys;
	int					 key_count;
	IndexRuntimeKeyInfo *runtime_keys;
	int					 runtime_key_count;
} ScanKeys;

extern void		index_scan_init(void);
extern ScanKeys index_scan_keys(PlanState *node);
extern void		index_scan_allow_pauses(PlanState *node,
										bool (*should_pause)(void *),
										void *argument);

#endif
