/*
 * chunk_probes.h
 *	  Probes for the chunks of out-of-line values.
 */
#ifndef PREFETCH_SCAN_CHUNK_PROBES_H
#define PREFETCH_SCAN_CHUNK_PROBES_H

#include "am/probe.h"
#include "query/query_state.h"

/* A TOAST table that a statement has met.  It is not kept open. */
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

extern ToastTable *toast_table_find(PlanState *node, Oid table);
extern bool toast_table_reads(const ToastTable *table, ToastReads *reads);

extern int chunk_probe_run(const ProbeSet *parent, const OutOfLineValue *value,
						   int max_chunks);

#endif
