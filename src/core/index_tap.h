/*
 * index_tap.h
 *	  Tells of each insert into an open B-tree.
 */
#ifndef PREFETCH_SCAN_INDEX_TAP_H
#define PREFETCH_SCAN_INDEX_TAP_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

/* Called before the entry is made.  Returning false removes the tap. */
typedef bool (*InsertListener)(Relation table, ItemPointer tid);

extern void index_tap_set(Relation index, InsertListener listener);

#endif
