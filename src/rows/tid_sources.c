/*
 * tid_sources.c
 *	  The coming rows of scans that have all of their TIDs: bitmap and TID scans.
 */
#include "postgres.h"

#include "am/table_am.h"
#include "core/heap_scans.h"
#include "core/node_state.h"
#include "rows/source.h"
#include "scan/bitmap_scan.h"

/* A position is a block number, which all rows on that page share. */
typedef struct BitmapSource
{
	Source		  source;
	BitmapCursor *cursor; /* NULL for a parallel scan */
	BlockNumber	  next_block;
	BitmapTids	  page;
	int			  next_tid;
	bool		  has_page;
} BitmapSource;

typedef struct TidSourceState
{
	Source source;
	int	   next;
} TidSourceState;

static int64
bitmap_position(Forecast *self)
{
	PlanState  *node = ((Source *) self)->node;
	BlockNumber block = bitmap_scan_block((BitmapHeapScanState *) node);

	/* The scan has no row yet when its stream asks for the first page. */
	return BlockNumberIsValid(block) && (source_has_row((Source *) self) ||
										 bitmap_scan_is_taking_page(node)) ?
			   block :
			   NO_POSITION;
}

/* The bitmap is about to be freed, but the iterator is ours. */
static void
drop_cursor(Source *source)
{
	BitmapSource *bitmap = (BitmapSource *) source;

	if (bitmap->cursor)
		pfree(bitmap->cursor);
	bitmap->cursor = NULL;
	bitmap->has_page = false;
}

/* An iterator cannot go back, and a new one has to pass all earlier pages. */
static void
bitmap_seek(Forecast *self)
{
	BitmapSource *bitmap = (BitmapSource *) self;
	BlockNumber	  current = (BlockNumber) bitmap_position(self);
	MemoryContext caller;

	bitmap->next_tid = 0;
	if (bitmap->has_page && bitmap->page.block == current)
		return;
	if (bitmap->next_block > current)
		drop_cursor(&bitmap->source);
	bitmap->has_page = false;
	bitmap->next_block = current;

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(bitmap));
	if (bitmap->cursor == NULL)
		bitmap->cursor =
			bitmap_cursor_create((BitmapHeapScanState *) bitmap->source.node);
	MemoryContextSwitchTo(caller);
}

static bool
turn_page(BitmapSource *bitmap)
{
	BitmapPage taken;

	if (bitmap->cursor)
	{
		if (!bitmap_cursor_next(bitmap->cursor, bitmap->next_block,
								&bitmap->page))
			return false;
	}
	else if (bitmap_scan_taken_page(bitmap->source.node, bitmap->next_block,
									&taken))
		bitmap_page_tids(&taken, &bitmap->page);
	else
		return false;

	bitmap->has_page = true;
	bitmap->next_block = bitmap->page.block + 1;
	bitmap->next_tid = 0;
	return true;
}

static bool
bitmap_peek(Forecast *self, Peek *peek)
{
	BitmapSource *bitmap = (BitmapSource *) self;
	BitmapTids	 *page = &bitmap->page;

	if ((!bitmap->has_page || bitmap->next_tid >= Max(page->count, 1)) &&
		!turn_page(bitmap))
		return false;

	source_fetch_rows(&bitmap->source, peek, page->block,
					  page_rows_create(page->block,
									   &page->offsets[bitmap->next_tid],
									   Min(page->count, 1)),
					  false);
	bitmap->next_tid++;
	return true;
}

static const ForecastOps bitmap_ops = {bitmap_position, bitmap_seek,
									   bitmap_peek, source_reach};

Source *
bitmap_source_create(PlanState *node)
{
	Source *source;

	if (objection_to_heap(((ScanState *) node)->ss_currentRelation))
		return NULL;
	source = source_create(sizeof(BitmapSource), node, &bitmap_ops);
	source->on_rescan = drop_cursor;
	return source;
}

static int64
tid_position(Forecast *self)
{
	const ItemPointerData *tids;
	int					   current;
	int count = tid_scan_list((TidScanState *) ((Source *) self)->node, &tids,
							  &current);

	return current >= 0 && current < count ? current : NO_POSITION;
}

static void
tid_seek(Forecast *self)
{
	((TidSourceState *) self)->next = (int) tid_position(self);
}

static bool
tid_peek(Forecast *self, Peek *peek)
{
	TidSourceState		  *list = (TidSourceState *) self;
	const ItemPointerData *tids;
	int					   current;

	if (list->next >=
		tid_scan_list((TidScanState *) list->source.node, &tids, &current))
		return false;
	source_fetch_rows(&list->source, peek, list->next,
					  page_rows_create(ItemPointerGetBlockNumberNoCheck(
										   &tids[list->next]),
									   &tids[list->next].ip_posid, 1),
					  false);
	list->next++;
	return true;
}

static const ForecastOps tid_ops = {tid_position, tid_seek, tid_peek,
									source_reach};

Source *
tid_source_create(PlanState *node)
{
	return objection_to_heap(((ScanState *) node)->ss_currentRelation) ?
			   NULL :
			   source_create(sizeof(TidSourceState), node, &tid_ops);
}
