/*
 * planner.h
 *	  Puts our nodes into finished plans.
 */
#ifndef PREFETCH_SCAN_PLANNER_H
#define PREFETCH_SCAN_PLANNER_H

extern void planner_init(void);

#endif
