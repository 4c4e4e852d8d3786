/*
 * index_keys.h
 *	  Turns a row into probes of its table's B-trees.
 */
#ifndef PREFETCH_SCAN_INDEX_KEYS_H
#define PREFETCH_SCAN_INDEX_KEYS_H

#include "writes/burst.h"

extern void probe_new_entries(Table *table, const Row *row);
extern void probe_conflicts(Table *table, const Row *row, List *arbiters,
							ProbeGroup *group);
extern void probe_equal_rows(Table *table, const Row *row, ProbeGroup *group,
							 int max_matches);
extern bool update_may_be_hot(Table *table, const Row *old, const Row *new);

#endif
