/*
 * bitmap_scan.h
 *	  Attaches look-ahead to stock's Bitmap Heap Scan.
 */
#ifndef PREFETCH_SCAN_BITMAP_SCAN_H
#define PREFETCH_SCAN_BITMAP_SCAN_H

#include "nodes/execnodes.h"

#include "compat.h"
#include "scan/scan_listener.h"

extern void bitmap_scan_attach(PlanState *node);

extern void bitmap_scan_set_listener(PlanState *node, ScanListener listener);
extern bool bitmap_scan_is_taking_page(PlanState *node);
extern bool bitmap_scan_taken_page(PlanState *node, BlockNumber first,
								   BitmapPage *page);

#endif
