/*
 * clock.h
 *	  Times what a scan observes.
 */
#ifndef PREFETCH_SCAN_CLOCK_H
#define PREFETCH_SCAN_CLOCK_H

#include "portability/instr_time.h"

/* Microseconds since some fixed moment. */
static inline int64
clock_us(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_MICROSEC(now);
}

static inline int64
microseconds_since(instr_time start)
{
	return clock_us() - (int64) INSTR_TIME_GET_MICROSEC(start);
}

#endif
