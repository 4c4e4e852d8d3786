/*
 * heap_page.h
 *	  Copies rows from a table page, leaving no trace but hint bits.
 */
#ifndef PREFETCH_SCAN_HEAP_PAGE_H
#define PREFETCH_SCAN_HEAP_PAGE_H

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "storage/buf.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* For another version of a row. */
typedef struct PageRoom
{
	Size free;
	bool may_grow; /* by pruning */
} PageRoom;

/* The caller has the page share-locked. */
extern PageRoom heap_page_room(Buffer buffer);
extern bool		heap_page_find_tuple(Relation heap, Buffer buffer,
									 OffsetNumber offset, HeapTuple tuple);
extern List	   *heap_page_copy_rows(Relation heap, Buffer buffer,
									OffsetNumber offset, Snapshot snapshot);

#endif
