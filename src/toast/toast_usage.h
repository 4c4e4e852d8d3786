/*
 * toast_usage.h
 *	  Whether the out-of-line values of recent rows were opened, and how far.
 */
#ifndef PREFETCH_SCAN_TOAST_USAGE_H
#define PREFETCH_SCAN_TOAST_USAGE_H

#include "toast/chunk_probes.h"

/* A zeroed one is ready for use. */
typedef struct ToastUsage
{
	ToastTable *table; /* of the latest row */
	ToastReads	before;
	ToastReads	unanswered; /* passed on since a value was last opened */
	int64		total_opened;

	/* Sums in which older rows count for less. */
	double values_passed;
	double chunks_passed;
	double values_opened;
	double chunks_opened;
} ToastUsage;

extern void toast_usage_end_row(ToastUsage *usage);
extern void toast_usage_note_value(ToastUsage *usage, PlanState *node,
								   const OutOfLineValue *value);
extern int	toast_usage_max_chunks(const ToastUsage *usage, bool is_expected);

#endif
