/*
 * clock.h
 *	  Times what a scan observes.
 */
#ifndef PREFETCH_SCAN_CLOCK_H
#define PREFETCH_SCAN_CLOCK_H

#include "portability/instr_time.h"

static inline int64
microseconds_since(instr_time start)
{
	instr_time elapsed;

	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, start);
	return INSTR_TIME_GET_MICROSEC(elapsed);
}

#endif
