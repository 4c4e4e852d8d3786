/*
 * plan_mark.h
 *	  Marks the plans that were made while prefetch_scan.enabled was on.
 */
#ifndef PREFETCH_SCAN_PLAN_MARK_H
#define PREFETCH_SCAN_PLAN_MARK_H

#include "nodes/plannodes.h"

extern void plan_mark_init(void);

extern bool plan_is_marked(const PlannedStmt *statement);

#endif
