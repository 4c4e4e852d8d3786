/*
 * index_am.h
 *	  The table of index access methods that look-ahead knows.
 */
#ifndef PREFETCH_SCAN_INDEX_AM_H
#define PREFETCH_SCAN_INDEX_AM_H

#include "am/index_ops.h"

/* Returns NULL unless the access method is known to be safe for look-ahead. */
extern const IndexAm *index_am_of(Relation index);

#endif
