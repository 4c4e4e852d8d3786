/*
 * seq_source.c
 *	  The coming rows of a sequential scan.
 *
 * They are those on its page and on the pages that follow, as far as these are in
 * shared buffers.  The scan's read stream has put them there; a read of ours would
 * upset the kernel's read-ahead, and bypass the scan's ring of buffers.
 *
 * The processes of a parallel scan claim chunks of pages.  Of those that have been
 * claimed, this one's are the pages that its read stream has pinned.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "am/heap_page.h"
#include "core/heap_scans.h"
#include "core/shared_buffers.h"
#include "reader/guarded_io.h"
#include "rows/source.h"

/* A position is a page's number in the scan, and an offset. */
#define OFFSET_BITS 16

typedef struct SeqSource
{
	Source source;

	/* Copies of the visible rows on one page. */
	MemoryContext memory;
	int64		  page;
	List		 *tuples;
	int			  next_tuple;
	bool		  may_go_to_other; /* process, which may come to it later */

	int64 next; /* position */
} SeqSource;

static int64
position(Forecast *self)
{
	SeqSource			  *seq = (SeqSource *) self;
	ScanState			  *scan = (ScanState *) seq->source.node;
	const ItemPointerData *tid;
	int64				   page;

	if (!source_has_row(&seq->source))
		return NO_POSITION;

	tid = seq_scan_current_tid(scan);
	page = seq_scan_page_number(scan, ItemPointerGetBlockNumber(tid));
	return page << OFFSET_BITS | ItemPointerGetOffsetNumber(tid);
}

static void
seek(Forecast *self)
{
	SeqSource *seq = (SeqSource *) self;

	seq->next = position(self);
	seq->next_tuple = 0;
}

/* Nobody else reads a temporary table, and the kernel has its pages. */
static Buffer
pin_if_at_hand(Relation table, BlockNumber block, bool *was_pinned)
{
	Buffer buffer;
	int	   pinners;

	*was_pinned = false;
	if (RelationUsesLocalBuffers(table))
		return reads_have_side_effects() ? InvalidBuffer :
										   ReadBuffer(table, block);

	buffer = shared_buffers_find(table, block);
	pinners = buffer == InvalidBuffer ? 0 : shared_buffers_pinners(buffer);
	if (!shared_buffers_pin_loaded(buffer, table, block))
		return InvalidBuffer;
	*was_pinned = pinners > 0 && shared_buffers_pinners(buffer) <= pinners;
	return buffer;
}

static bool
copy_page(SeqSource *seq, int64 page)
{
	ScanState	 *scan = (ScanState *) seq->source.node;
	BlockNumber	  block = seq_scan_block(scan, page);
	bool		  is_claimed = page < seq_scan_pages_claimed(scan);
	bool		  is_ours = false;
	Buffer		  buffer = BlockNumberIsValid(block) ?
							   pin_if_at_hand(scan->ss_currentRelation, block,
											  &is_ours) :
							   InvalidBuffer;
	MemoryContext caller;

	if (buffer == InvalidBuffer)
		return false;

	seq->page = page;
	seq->next_tuple = 0;
	seq->tuples = NIL;
	seq->may_go_to_other = !is_claimed && scan->ps.plan->parallel_aware;
	if (is_claimed && !is_ours)
	{
		ReleaseBuffer(buffer);
		return true;
	}

	if (seq->memory == NULL)
		seq->memory = AllocSetContextCreate(GetMemoryChunkContext(seq),
											"prefetch_scan page",
											ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(seq->memory);
	caller = MemoryContextSwitchTo(seq->memory);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	seq->tuples = heap_page_copy_rows(scan->ss_currentRelation, buffer,
									  InvalidOffsetNumber,
									  scan->ps.state->es_snapshot);
	UnlockReleaseBuffer(buffer);
	MemoryContextSwitchTo(caller);
	return true;
}

/* A temporary table's pages are read for the peek, so those are speculation. */
static bool
is_too_far(const SeqSource *seq, int64 page, const Peek *peek)
{
	int64 current = seq->source.forecast.position >> OFFSET_BITS;

	return !peek->row.is_certain &&
		   RelationUsesLocalBuffers(
			   ((ScanState *) seq->source.node)->ss_currentRelation) &&
		   page > current + current / WASTE_DIVISOR + GUESSED_PAGES_AT_START;
}

/* The end of a page counts as a row, so that a stretch of empty ones can be given up. */
static bool
peek_at_row(Forecast *self, Peek *peek)
{
	SeqSource *seq = (SeqSource *) self;
	int64	   page = seq->next >> OFFSET_BITS;

	if (seq->page != page &&
		(is_too_far(seq, page, peek) || !copy_page(seq, page)))
		return false;

	while (seq->next_tuple < list_length(seq->tuples))
	{
		HeapTuple tuple = list_nth(seq->tuples, seq->next_tuple++);
		int64	  place = page << OFFSET_BITS |
					  ItemPointerGetOffsetNumber(&tuple->t_self);
		PeekedRow *row;

		if (place < seq->next)
			continue;
		row = source_begin_row(&seq->source, peek, place);
		row->tuple = heap_copytuple(tuple);
		row->grace = seq->may_go_to_other ? BATCH_LAG_ROWS : 0;
		source_pass_row(row);
		return true;
	}

	seq->next = (page + 1) << OFFSET_BITS;
	peek->position = seq->next;
	return true;
}

static void
forget_pages(Forecast *self)
{
	SeqSource *seq = (SeqSource *) self;


	if (seq->memory)
		MemoryContextDelete(seq->memory);

	seq->memory = NULL;
	seq->page = -1;
}

static const ForecastOps seq_ops = {position, seek, peek_at_row, source_reach,
									forget_pages};

Source *
seq_source_create(PlanState *node)
{
	Relation   table = ((ScanState *) node)->ss_currentRelation;
	SeqSource *seq;

	if (table->rd_tableam != GetHeapamTableAmRoutine() ||
		table->rd_rel->relkind == RELKIND_SEQUENCE)
		return NULL;
	seq = (SeqSource *) source_create(sizeof(SeqSource), node, &seq_ops);
	seq->page = -1;
	return &seq->source;
}
