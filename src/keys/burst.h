/*
 * burst.h
 *	  The relations that only hints need, open for one burst of probes.
 */
#ifndef PREFETCH_SCAN_BURST_H
#define PREFETCH_SCAN_BURST_H

#include "nodes/pg_list.h"

#include "am/probe.h"
#include "core/toast_flags.h"

/* It lives in the memory of its probes. */
typedef struct Burst
{
	MemoryContext	memory;
	ProbeSet	   *probes;
	List		   *tables;		  /* for writes/table.c */
	List		   *toast_tables; /* for toast_probes.c */
	ToastFlagsWatch toast_flags;

	/* For burst.c alone. */
	List *relations;
	int	  new_locks; /* on relations that the transaction had none on */
} Burst;

extern Relation open_for_hint(Oid relation);
extern Relation open_index_for_hint(Oid index);
extern Relation burst_open(Burst *burst, Oid relation);
extern Relation burst_open_index(Burst *burst, Oid index);
extern bool		burst_has_room(const Burst *burst);
extern void		burst_close(Burst *burst);

#endif
