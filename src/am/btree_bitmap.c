/*
 * btree_bitmap.c
 *	  Fills a bitmap from a B-tree, with its leaves read ahead.
 *
 * amgetbitmap reads all of its leaves in one call, so hints for it would have
 * to be given beforehand, and might outgrow the cache.  amgettuple visits the
 * same entries in the same order, and returns at each leaf.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "am/btree_bitmap.h"
#include "am/btree_leaf_hints.h"
#include "core/btree_scan.h"

int64
btree_fill_bitmap(BitmapSearch *search, TIDBitmap *bitmap)
{
	IndexScanDesc scan = search->scan;
	int64		  entries = 0;

	if (search->state == NULL)
		search->state = leaf_hints_create(scan, &search->counters->index);

	/* Core asserts that only scans with a table call amgettuple. */
	scan->heapRelation = search->heap;

	/* Every leaf is certain to be needed, so there is no waste to limit. */
	while (leaf_hints_step(search->state, ForwardScanDirection, PG_INT32_MAX))
	{
		/* Our caller counts all entries, and that step has counted one. */
		pgstat_count_index_tuples(scan->indexRelation, -1);
		entries += btree_add_leaf_to_bitmap(scan, bitmap);
	}

	scan->heapRelation = NULL;
	leaf_hints_reset(search->state);
	return entries;
}
