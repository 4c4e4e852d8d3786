/*
 * toast_probes.h
 *	  Probes for the chunks of out-of-line values.
 */
#ifndef PREFETCH_SCAN_TOAST_PROBES_H
#define PREFETCH_SCAN_TOAST_PROBES_H

#include "keys/burst.h"

extern Oid	 toast_table_of(Datum pointer);
extern int64 toast_table_accesses(Oid table);
extern void	 toast_probe(Burst *burst, Datum pointer, ProbePurpose purpose,
						 Counters *counters);

#endif
