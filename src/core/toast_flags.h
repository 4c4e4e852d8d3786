/*
 * toast_flags.h
 *	  Keeps the relcache right for TOAST indexes that a hint has had open.
 */
#ifndef PREFETCH_SCAN_TOAST_FLAGS_H
#define PREFETCH_SCAN_TOAST_FLAGS_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* It starts out zeroed. */
typedef struct ToastFlagsWatch
{
	List *indexes; /* OIDs */
	uint64
		invalidations; /* that the backend had received when the first was opened */
} ToastFlagsWatch;

extern void toast_flags_watch(ToastFlagsWatch *watch, Relation opened);
extern void toast_flags_refresh(ToastFlagsWatch *watch);

#endif
