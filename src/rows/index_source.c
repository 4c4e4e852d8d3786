/*
 * index_source.c
 *	  The coming rows of our index scans.
 *
 * They are the entries in the TID queue, and then the rest of the index page that
 * the scan is on.  The scan itself is never moved.  A position is the number of
 * entries that it will have consumed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "core/shared_buffers.h"
#include "rows/source.h"
#include "scan/index_scan.h"

typedef struct IndexSource
{
	Source source;
	int64  next;
} IndexSource;

static int64
position(Forecast *self)
{
	const Source *source = (Source *) self;

	return source_has_row(source) ? index_scan_position(source->node) :
									NO_POSITION;
}

static void
seek(Forecast *self)
{
	((IndexSource *) self)->next = position(self);
}

/* Which pages are worth reading on a guess is left to the scan. */
static bool
is_at_hand(const IndexSource *index, const ComingEntry *entry)
{
	return (entry->is_queued && !entry->is_awaited) ||
		   shared_buffers_find(
			   ((ScanState *) index->source.node)->ss_currentRelation,
			   entry->block) != InvalidBuffer;
}

/* A filter may reject most rows, so those that follow on the same page share the work. */
static void
fetch_rows(IndexSource *index, Peek *peek, const ComingEntry *first)
{
	PlanState	*node = index->source.node;
	int64		 distance = index->next - index_scan_position(node);
	OffsetNumber offsets[MaxHeapTuplesPerPage] = {first->offset};
	int most = node->plan->qual ? Min(peek->most_rows, MaxHeapTuplesPerPage) :
								  1;
	ComingEntry entry;

	while (peek->rows < most &&
		   index_scan_peek(node, distance + peek->rows, &entry) &&
		   entry.block == first->block)
		offsets[peek->rows++] = entry.offset;
	source_fetch_rows(&index->source, peek, index->next + peek->rows - 1,
					  page_rows_create(first->block, offsets, peek->rows),
					  first->is_queued);
}

static bool
peek_at_entry(Forecast *self, Peek *peek)
{
	IndexSource *index = (IndexSource *) self;
	int64		 distance = index->next - position(self);
	ComingEntry	 entry;

	if (distance == 0)
		source_pass_current_row(&index->source, peek, index->next);
	else if (!index_scan_peek(index->source.node, distance, &entry))
		return false;
	else if (entry.tuple == NULL)
	{
		if (!peek->row.is_certain && !is_at_hand(index, &entry))
			return false;
		fetch_rows(index, peek, &entry);
	}
	else
	{
		PeekedRow *row = source_begin_row(&index->source, peek, index->next);

		row->stored = row_from_entry(CopyIndexTuple(entry.tuple),
									 entry.descriptor);
		source_pass_row(row);
	}
	index->next += peek->rows;
	return true;
}

static const ForecastOps index_ops = {position, seek, peek_at_entry,
									  source_reach};

Source *
index_source_create(PlanState *node)
{
	return source_create(sizeof(IndexSource), node, &index_ops);
}
