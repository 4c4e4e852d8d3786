/*
 * chunk_probes.h
 *	  Probes for the chunks of out-of-line values.
 */
#ifndef PREFETCH_SCAN_CHUNK_PROBES_H
#define PREFETCH_SCAN_CHUNK_PROBES_H

#include "am/probe.h"
#include "query/query_state.h"

/* A TOAST table and its index, open until the statement ends. */
typedef struct ToastTable ToastTable;

typedef struct OutOfLineValue
{
	Oid table;
	Oid id;
	int chunks;
} OutOfLineValue;

/* What this backend has fetched from a TOAST table. */
typedef struct ToastReads
{
	int64 values;
	int64 chunks;
} ToastReads;

extern bool out_of_line_value(Datum datum, OutOfLineValue *value);

extern ToastTable *toast_table_open(PlanState *node, Oid table);
extern bool toast_table_reads(const ToastTable *table, ToastReads *reads);

/* The probe set's targets, one for each TOAST table. */
typedef struct ChunkTargets
{
	PlanState	 *node;
	ProbeSet	 *probes;
	MemoryContext memory; /* of the probe set */
	List		 *targets;
} ChunkTargets;

extern int chunk_probe_begin(ChunkTargets *targets, ProbeGroup *group,
							 const OutOfLineValue *value, int max_chunks);

#endif
