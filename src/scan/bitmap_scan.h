/*
 * bitmap_scan.h
 *	  Attaches look-ahead to stock's Bitmap Heap Scan.
 */
#ifndef PREFETCH_SCAN_BITMAP_SCAN_H
#define PREFETCH_SCAN_BITMAP_SCAN_H

#include "nodes/execnodes.h"

extern void bitmap_scan_attach(PlanState *node);

#endif
