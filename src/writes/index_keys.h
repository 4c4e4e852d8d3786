/*
 * index_keys.h
 *	  Turns a row into probes of its table's B-trees.
 */
#ifndef PREFETCH_SCAN_INDEX_KEYS_H
#define PREFETCH_SCAN_INDEX_KEYS_H

#include "writes/table.h"

extern void probe_new_entries(Table *table, const Row *row,
							  const ProbePurpose *purpose);
extern void probe_conflicts(Table *table, const Row *row, List *arbiters,
							const ProbePurpose *purpose);
extern void probe_equal_rows(Table *table, const Row *row,
							 const ProbePurpose *purpose);
extern bool update_changes_index(Table *table, const Row *old, const Row *new,
								 bool *is_guess);

#endif
