/*
 * heap_scans.h
 *	  Which pages a sequential scan or a bitmap scan will come to.
 */
#ifndef PREFETCH_SCAN_HEAP_SCANS_H
#define PREFETCH_SCAN_HEAP_SCANS_H

#include "nodes/execnodes.h"

#include "compat.h"

extern const ItemPointerData *seq_scan_current_tid(const ScanState *scan);

/* Pages are counted from where a sequential scan began, which may be anywhere. */
extern int64 seq_scan_page_number(const ScanState *scan, BlockNumber block);
extern BlockNumber seq_scan_block(const ScanState *scan, int64 page_number);
extern int64	   seq_scan_pages_claimed(const ScanState *scan);
extern bool		   seq_scan_has_row_at_hand(const ScanState *scan);

/* A bitmap's page.  A lossy one has no offsets. */
typedef struct BitmapTids
{
	BlockNumber	 block;
	int			 count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} BitmapTids;

/* A private iterator, which may not be used once the scan has been rescanned. */
typedef struct BitmapCursor BitmapCursor;

extern BlockNumber	 bitmap_scan_block(const BitmapHeapScanState *scan);
extern BitmapCursor *bitmap_cursor_create(const BitmapHeapScanState *scan);
extern bool			 bitmap_cursor_next(BitmapCursor *cursor, BlockNumber first,
										BitmapTids *tids);
extern void			 bitmap_page_tids(BitmapPage *page, BitmapTids *tids);

#endif
