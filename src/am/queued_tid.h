/*
 * queued_tid.h
 *	  One index entry in the TID queue.
 */
#ifndef PREFETCH_SCAN_QUEUED_TID_H
#define PREFETCH_SCAN_QUEUED_TID_H

#include "access/itup.h"
#include "storage/buf.h"
#include "storage/itemptr.h"

typedef struct QueuedTid
{
	/* The TID as the index has it: the root of any HOT chain. */
	BlockNumber	 block;
	OffsetNumber offset;

	OffsetNumber visible_offset; /* heap_fetch's note of the row's version */
	Buffer		 hint;			 /* from block_reader_request() */
	bool		 all_visible;	 /* the visibility map's answer */

	/* Where a B-tree scan had it. */
	uint16		 item;
	OffsetNumber index_offset;
	uint16		 tuple_offset;
} QueuedTid;

/* An entry that a scan has yet to come to. */
typedef struct ComingEntry
{
	BlockNumber	 block;
	OffsetNumber offset;
	bool		 is_queued;	 /* so the scan is reading its page */
	bool		 is_awaited; /* and that is known not to have arrived */

	/* For an index-only scan.  The tuple lasts until the scan moves. */
	IndexTuple tuple;
	TupleDesc  descriptor;
} ComingEntry;

static inline void
queued_tid_set(QueuedTid *entry, const ItemPointerData *tid)
{
	entry->block = ItemPointerGetBlockNumberNoCheck(tid);
	entry->offset = ItemPointerGetOffsetNumberNoCheck(tid);
	entry->hint = InvalidBuffer;
	entry->all_visible = false;
}

#endif
