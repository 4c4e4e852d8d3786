/*
 * inner_probes.h
 *	  Begins the probes for one run of an inner side.
 */
#ifndef PREFETCH_SCAN_INNER_PROBES_H
#define PREFETCH_SCAN_INNER_PROBES_H

#include "rows/inner_side.h"
#include "rows/key_source.h"

/* The executor's parameters have the values that the inner side will see. */
typedef struct InnerRun
{
	InnerSide	 *side;
	ProbeTarget **targets; /* side->target_count, each NULL until needed */
	MemoryContext target_memory;
	const KeyRow *row;
	bool		  is_certain; /* if the row is needed, so is this run */
	bool may_fail; /* an error in a certain run is one that stock raises */

	int	  position; /* of the next scan */
	int64 pages;	/* that the row's probes are expected to read */

	/* To hold: few while the history is unknown, or if each has many matches. */
	int max_rows; /* 0 for no limit */
} InnerRun;

extern void inner_run_probe(InnerRun *run);

#endif
