/*
 * index_scan.h
 *	  The PrefetchIndexScan and PrefetchIndexOnlyScan nodes.
 */
#ifndef PREFETCH_SCAN_INDEX_SCAN_H
#define PREFETCH_SCAN_INDEX_SCAN_H

#include "access/skey.h"
#include "nodes/execnodes.h"

#include "am/queued_tid.h"
#include "scan/scan_listener.h"

extern void index_scan_init(void);

/* These are for a running node of ours, which they do not move. */
extern void	 index_scan_set_listener(PlanState *node, ScanListener listener);
extern int64 index_scan_position(const PlanState *node);
extern bool	 index_scan_peek(PlanState *node, int64 distance,
							 ComingEntry *entry);

#endif
