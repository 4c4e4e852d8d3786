/*
 * table_am.h
 *	  Which tables look-ahead may read.
 */
#ifndef PREFETCH_SCAN_TABLE_AM_H
#define PREFETCH_SCAN_TABLE_AM_H

#include "access/tableam.h"
#include "catalog/catalog.h"
#include "utils/rel.h"

/* Returns NULL if it may, or else the reason for EXPLAIN. */
static inline const char *
objection_to_heap(Relation heap)
{
	if (IsCatalogRelation(heap))
		return "the table is a system catalog";
	if (RelationUsesLocalBuffers(heap))
		return "the table is temporary";
	if (heap->rd_tableam != GetHeapamTableAmRoutine())
		return "the table's access method is not heap";
	return NULL;
}

#endif
