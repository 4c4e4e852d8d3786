/*
 * reorder.h
 *	  Restores exact order to a scan whose index only bounds the distances.
 */
#ifndef PREFETCH_SCAN_REORDER_H
#define PREFETCH_SCAN_REORDER_H

#include "access/genam.h"
#include "nodes/execnodes.h"

#include "query/index_plan.h"

typedef struct Reorder Reorder;

/* Puts the next row in the scan slot and returns the index's report, or NULL. */
typedef IndexScanDesc (*NextRowFunction)(ScanState *node);

extern Reorder		  *reorder_create(ScanState *node, const IndexPlan *plan);
extern TupleTableSlot *reorder_next(Reorder *reorder, NextRowFunction next_row);
extern int64		   reorder_waiting_rows(const Reorder *reorder);
extern void			   reorder_reset(Reorder *reorder);

#endif
