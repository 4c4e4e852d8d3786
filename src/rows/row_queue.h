/*
 * row_queue.h
 *	  Rows that were taken from a node early, in order, each with its probes.
 */
#ifndef PREFETCH_SCAN_ROW_QUEUE_H
#define PREFETCH_SCAN_ROW_QUEUE_H

#include "lib/ilist.h"

#include "am/probe.h"
#include "query/query_state.h"
#include "rows/row_slots.h"
#include "rows/speculation.h"

typedef struct HeldRow
{
	RowSlots   slots;
	ProbeGroup probes; /* its memory is the row's */
	Work	   speculated;

	dlist_node link;
	Size	   bytes;
} HeldRow;

typedef struct RowQueue
{
	QueryState *query;
	Size		max_copy; /* a larger row is not copied */
	dclist_head rows;
	HeldRow *uncopied; /* the newest, if it is still in the node's own slots */
	HeldRow *current;  /* popped last, and still in use */
} RowQueue;

extern HeldRow *row_queue_push(RowQueue *queue, const RowSlots *slots,
							   ProbeSet *probes);
extern void		row_queue_measure(RowQueue *queue, HeldRow *row);
extern bool		row_queue_has_room(const RowQueue *queue);
extern HeldRow *row_queue_pop(RowQueue *queue);
extern void		row_queue_free_current(RowQueue *queue);

static inline int
row_queue_length(const RowQueue *queue)
{
	return (int) dclist_count(&queue->rows);
}

static inline HeldRow *
row_queue_oldest(RowQueue *queue)
{
	return dclist_head_element(HeldRow, link, &queue->rows);
}

#endif
