/*
 * buffer_usage.h
 *	  Whether anyone has pinned a page since we did.
 */
#ifndef PREFETCH_SCAN_BUFFER_USAGE_H
#define PREFETCH_SCAN_BUFFER_USAGE_H

#include "storage/buf_internals.h"

#include "core/shared_buffers.h"

typedef struct BufferUsageMark
{
	Buffer		buffer;
	BlockNumber block;
	uint32		usage;
} BufferUsageMark;

static inline BufferUsageMark
buffer_usage_mark(Buffer buffer)
{
	BufferDesc *descriptor = GetBufferDescriptor(buffer - 1);

	return (
		BufferUsageMark){buffer, descriptor->tag.blockNum,
						 BUF_STATE_GET_USAGECOUNT(buffer_state(descriptor))};
}

/*
 * An unlocked look.  Another backend's use counts too, and the clock sweep may
 * hide one, which is good enough to judge hints by.
 */
static inline bool
buffer_was_used_since(const BufferUsageMark *mark)
{
	BufferUsageMark now = buffer_usage_mark(mark->buffer);

	return now.block == mark->block &&
		   (now.usage > mark->usage || now.usage == BM_MAX_USAGE_COUNT);
}

#endif
