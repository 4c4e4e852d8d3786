/*
 * changes.h
 *	  Begins the probes for all that a change to one row will need.
 */
#ifndef PREFETCH_SCAN_CHANGES_H
#define PREFETCH_SCAN_CHANGES_H

#include "writes/table.h"

/* The table is one that stores rows, and the rows have its order of columns. */
extern void compute_generated_columns(Table *table, Row *row);
extern void probe_insert(Table *table, Change change, const Row *new);
extern void probe_update(Table *table, Change change, const Row *old,
						 const Row *new);
extern void probe_delete(Table *table, Change change, const Row *old);

#endif
