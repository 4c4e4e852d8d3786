/*
 * heap_pin.h
 *	  The pin that an index scan keeps on the table page of its latest row.
 *
 * The TID queue puts its pages there too, so that a scan can pass between
 * stock's loop and ours at any row.
 */
#ifndef PREFETCH_SCAN_HEAP_PIN_H
#define PREFETCH_SCAN_HEAP_PIN_H

#include "access/genam.h"
#include "access/heapam.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"

static inline IndexFetchHeapData *
heap_fetch_state(IndexScanDesc scan)
{
	return (IndexFetchHeapData *) scan->xs_heapfetch;
}

static inline Buffer *
heap_pin_of(IndexScanDesc scan)
{
	return &heap_fetch_state(scan)->xs_cbuf;
}

/* From 19 on, pruning may mark pages all-visible if the statement does not write to them. */
static inline void
describe_heap_use(IndexScanDesc scan, ScanState *node)
{
#if PG_VERSION_NUM >= 190000
	if (ScanRelIsReadOnly(node))
		scan->xs_heapfetch->flags |= SO_HINT_REL_READ_ONLY;
#endif
}

/* Call after storing a new pin. */
static inline void
enter_heap_page(IndexScanDesc scan, BlockNumber block)
{
	IndexFetchHeapData *fetch = heap_fetch_state(scan);

#if PG_VERSION_NUM >= 190000
	/* heapam trusts this to name the page, and would look for a row on the wrong one. */
	fetch->xs_blk = block;
	heap_page_prune_opt(scan->heapRelation, fetch->xs_cbuf, &fetch->xs_vmbuffer,
						fetch->xs_base.flags & SO_HINT_REL_READ_ONLY);
#else
	heap_page_prune_opt(scan->heapRelation, fetch->xs_cbuf);
#endif
}

/* Drops the pin, which on 19 table_index_fetch_reset() and a rescan do not. */
static inline void
leave_heap_page(IndexScanDesc scan)
{
	IndexFetchHeapData *fetch = heap_fetch_state(scan);

	if (BufferIsValid(fetch->xs_cbuf))
		ReleaseBuffer(fetch->xs_cbuf);
	fetch->xs_cbuf = InvalidBuffer;
#if PG_VERSION_NUM >= 190000
	fetch->xs_blk = InvalidBlockNumber;
#endif
}

#endif
