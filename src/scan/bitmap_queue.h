/*
 * bitmap_queue.h
 *	  Takes pages from a bitmap early, and announces them to the block reader.
 */
#ifndef PREFETCH_SCAN_BITMAP_QUEUE_H
#define PREFETCH_SCAN_BITMAP_QUEUE_H

#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/tidbitmap.h"

#include "compat.h"
#include "counters.h"
#include "reader/read_policy.h"

#if BITMAP_SCANS_USE_STREAM

typedef struct BitmapQueue BitmapQueue;

extern BitmapQueue *bitmap_queue_create(HeapScanDesc scan, ReadPolicy *policy,
										ReadCounters *counters);
extern void bitmap_queue_start(BitmapQueue *queue, const TBMIterateResult *page,
							   bool all_needed);
extern bool bitmap_queue_next(BitmapQueue *queue, int in_stream,
							  TBMIterateResult *page);
extern bool bitmap_queue_is_idle(const BitmapQueue *queue);
extern void bitmap_queue_pause(BitmapQueue *queue, int unconsumed);
extern void bitmap_queue_clear(BitmapQueue *queue, int unconsumed);

/*
 * The bitmap's next page that heapam would read.  Pages added to the table since
 * the scan began hold no visible row, but SERIALIZABLE must see their conflicts.
 */
static inline bool
bitmap_take_page(HeapScanDesc scan, TBMIterateResult *page)
{
	while (tbm_iterate(&scan->rs_base.st.rs_tbmiterator, page))
	{
		CHECK_FOR_INTERRUPTS();
		if (page->blockno < scan->rs_nblocks || IsolationIsSerializable())
			return true;
	}
	return false;
}

/*
 * Unless its reads queue for I/O workers, core keeps a fast device busy once it
 * has got going, and advice would only add to the CPU's work.
 */
static inline bool
bitmap_core_can_suffice(const ReadPolicy *policy)
{
	return !io_workers_do_reads() &&
		   read_policy_latency_us(policy) <= SLOW_READ_US;
}

/* Does it, with so many pages in its stream? */
static inline bool
bitmap_core_suffices(const ReadPolicy *policy, int in_stream, int depth)
{
	return in_stream + 1 >= depth && bitmap_core_can_suffice(policy);
}

#endif
#endif
