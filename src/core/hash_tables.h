/*
 * hash_tables.h
 *	  Looks into the tables of a Hash Join and of a hashed aggregate.
 */
#ifndef PREFETCH_SCAN_HASH_TABLES_H
#define PREFETCH_SCAN_HASH_TABLES_H

#include "nodes/execnodes.h"

#include "keys/row.h"

typedef struct HashLookup HashLookup;

/* NULL if the join's hash functions are not on the list. */
extern HashLookup *hash_lookup_create(HashJoinState *join);
extern bool		   hash_join_has_table(const HashJoinState *join);

/* Each returns false if there is no telling.  The hash value starts as 0. */
extern bool hash_lookup_add_key(HashLookup *lookup, int position, Datum key,
								uint32 *hash);
extern bool hash_lookup_find(const HashLookup *lookup, uint32 hash,
							 List **tuples);

/* The groups are numbered in the order of their return, with gaps. */
extern int64 hashed_group_current(const AggState *aggregate);
extern bool	 hashed_group_next(const AggState *aggregate, int64 *number,
							   Row **input, Value **results);

#endif
