/*
 * lookup_values.h
 *	  The out-of-line values that an inner scan opens for the rows that it finds.
 */
#ifndef PREFETCH_SCAN_LOOKUP_VALUES_H
#define PREFETCH_SCAN_LOOKUP_VALUES_H

#include "am/probe.h"
#include "nodes/execnodes.h"

extern void lookup_values_follow(ProbeTarget *target, ScanState *scan,
								 ProbeSet *probes, MemoryContext set_memory);

#endif
