/*
 * evict.h
 *	  Dropping relations from shared buffers and from the kernel's cache.
 */
#ifndef PREFETCH_SCAN_EVICT_H
#define PREFETCH_SCAN_EVICT_H

#include "nodes/pg_list.h"

/*
 * Evict these tables, with their TOAST data, and indexes, given by OID.  Pages
 * that someone has pinned stay.  The caller checks for the right to do this.
 */
extern void evict_relations(const List *relations);

#endif
