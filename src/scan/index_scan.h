/*
 * index_scan.h
 *	  The PrefetchIndexScan and PrefetchIndexOnlyScan nodes.
 */
#ifndef PREFETCH_SCAN_INDEX_SCAN_H
#define PREFETCH_SCAN_INDEX_SCAN_H

extern void index_scan_init(void);

#endif
