/*
 * heap_scans.c
 *	  Which pages a sequential scan or a bitmap scan will come to.
 *
 * The scans have begun, and their tables are heaps.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "nodes/tidbitmap.h"

#include "core/heap_scans.h"

static inline HeapScanDesc
heap_scan_of(const ScanState *scan)
{
	return (HeapScanDesc) scan->ss_currentScanDesc;
}

static BlockNumber
start_block(HeapScanDesc scan)
{
	const ParallelBlockTableScanDescData *shared =
		(ParallelBlockTableScanDesc) scan->rs_base.rs_parallel;

	return shared ? shared->phs_startblock : scan->rs_startblock;
}

/* The scan's slot will not do: an INSERT of the row puts its new place there. */
const ItemPointerData *
seq_scan_current_tid(const ScanState *scan)
{
	return &heap_scan_of(scan)->rs_ctup.t_self;
}

int64
seq_scan_page_number(const ScanState *scan, BlockNumber block)
{
	HeapScanDesc heap = heap_scan_of(scan);

	return ((int64) block - start_block(heap) + heap->rs_nblocks) %
		   heap->rs_nblocks;
}

/* InvalidBlockNumber past the end. */
BlockNumber
seq_scan_block(const ScanState *scan, int64 page_number)
{
	HeapScanDesc heap = heap_scan_of(scan);

	return page_number < heap->rs_nblocks ?
			   (BlockNumber) ((page_number + start_block(heap)) %
							  heap->rs_nblocks) :
			   InvalidBlockNumber;
}

/* Of a parallel scan, the pages that any process has claimed.  Of another, 0. */
int64
seq_scan_pages_claimed(const ScanState *scan)
{
	ParallelBlockTableScanDesc shared =
		(ParallelBlockTableScanDesc) heap_scan_of(scan)->rs_base.rs_parallel;

	return shared ? (int64) pg_atomic_read_u64(&shared->phs_nallocated) : 0;
}

/* Has the page that it is on another visible row? */
bool
seq_scan_has_row_at_hand(const ScanState *scan)
{
	HeapScanDesc heap = heap_scan_of(scan);

	return heap->rs_inited && (heap->rs_base.rs_flags & SO_ALLOW_PAGEMODE) &&
		   (int) heap->rs_cindex + 1 < (int) heap->rs_ntuples;
}

/* 0 before the first page, and InvalidBlockNumber if there is no bitmap. */
BlockNumber
bitmap_scan_block(const BitmapHeapScanState *scan)
{
	HeapScanDesc heap = heap_scan_of(&scan->ss);

	if (!scan->initialized || heap == NULL)
		return InvalidBlockNumber;
	return BlockNumberIsValid(heap->rs_cblock) ? heap->rs_cblock : 0;
}

/* NULL for a parallel scan, whose bitmap can have only shared iterators. */
BitmapCursor *
bitmap_cursor_create(const BitmapHeapScanState *scan)
{
	return scan->pstate || scan->tbm == NULL ?
			   NULL :
			   (BitmapCursor *) begin_private_bitmap_iterator(scan->tbm);
}

#if BITMAP_SCANS_USE_STREAM

void
bitmap_page_tids(BitmapPage *page, BitmapTids *tids)
{
	tids->block = page->blockno;
	tids->count = page->lossy ?
					  0 :
					  Min(tbm_extract_page_tuple(page, tids->offsets,
												 lengthof(tids->offsets)),
						  MaxHeapTuplesPerPage);
}

/* Skips the pages before "first".  Returns false at the end. */
bool
bitmap_cursor_next(BitmapCursor *cursor, BlockNumber first, BitmapTids *tids)
{
	TBMIterateResult page;

	while (tbm_private_iterate((TBMPrivateIterator *) cursor, &page))
	{
		if (page.blockno < first)
			continue;
		bitmap_page_tids(&page, tids);
		return true;
	}
	return false;
}

#else

/* No offsets are kept with such a page. */
void
bitmap_page_tids(BitmapPage *page, BitmapTids *tids)
{
	tids->block = page->blockno;
	tids->count = 0;
}

bool
bitmap_cursor_next(BitmapCursor *cursor, BlockNumber first, BitmapTids *tids)
{
	const TBMIterateResult *page;

	while ((page = tbm_iterate((TBMIterator *) cursor)) != NULL)
	{
		if (page->blockno < first)
			continue;
		tids->block = page->blockno;
		tids->count = Max(page->ntuples, 0);
		memcpy(tids->offsets, page->offsets,
			   sizeof(OffsetNumber) * tids->count);
		return true;
	}
	return false;
}

#endif
