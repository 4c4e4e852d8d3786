/*
 * row_buffer.h
 *	  The outer rows that PrefetchJoinKeys has fetched early, and their probes.
 */
#ifndef PREFETCH_SCAN_ROW_BUFFER_H
#define PREFETCH_SCAN_ROW_BUFFER_H

#include "rows/join_targets.h"

#define MAX_BUFFERED_ROWS 1024

typedef struct BufferedRow
{
	MemoryContext	memory; /* holds the tuple, its keys and its probes */
	Size			size;
	MinimalTuple	tuple;
	ItemPointerData tid; /* for WHERE CURRENT OF */
	RowProbes		probes;
} BufferedRow;

typedef struct RowBuffer
{
	PlanState	   *input;
	TupleTableSlot *source_row; /* whose TID goes with each row, or NULL */
	JoinTargets	   *targets;
	KeyProbes		probes;
	bool			input_ended;

	/* The rest is private.  A ring: head <= announced <= tail. */
	TupleTableSlot *key_slot;
	int				depth;
	Size			bytes;
	uint64			head;
	uint64			announced;
	uint64			tail;
	BufferedRow	   *current; /* last returned, and still in use */
	List		   *spare_memory;
	BufferedRow		rows[MAX_BUFFERED_ROWS + 1];
} RowBuffer;

extern RowBuffer *row_buffer_create(PlanState *input, JoinTargets *targets,
									ReadPolicy *policy, Counters *counters);
extern const BufferedRow *row_buffer_next(RowBuffer *buffer, int64 reach,
										  bool reach_is_final);
extern void				  row_buffer_clear(RowBuffer *buffer);

static inline int
row_buffer_count(const RowBuffer *buffer)
{
	return (int) (buffer->tail - buffer->head);
}

#endif
