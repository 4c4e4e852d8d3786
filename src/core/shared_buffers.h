/*
 * shared_buffers.h
 *	  Finds and pins blocks that are in shared buffers, never starting I/O.
 */
#ifndef PREFETCH_SCAN_SHARED_BUFFERS_H
#define PREFETCH_SCAN_SHARED_BUFFERS_H

#include "executor/instrument.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "utils/rel.h"

#include "compat.h"
#include "reader/observe.h"
#include "tuning.h"

#if PG_VERSION_NUM >= 190000

#define buffer_state(descriptor) pg_atomic_read_u64(&(descriptor)->state)

/*
 * ReadRecentBuffer() keeps a pin, yet returns false, for a buffer that one of
 * our own streams has pinned and is still reading.
 */
#define pin_recent_buffer(relation, block, buffer) \
	((buffer_state(GetBufferDescriptor((buffer) -1)) & BM_VALID) != 0 && \
	 ReadRecentBuffer((relation)->rd_locator, MAIN_FORKNUM, block, buffer))

/* It also counts as a use, which would make a hint's own pin look like the statement's. */
static inline void
take_back_use(Buffer buffer, uint64 state_before)
{
	BufferDesc *descriptor = GetBufferDescriptor(buffer - 1);
	uint64		state = buffer_state(descriptor);

	if (!(state & BM_LOCKED) &&
		BUF_STATE_GET_USAGECOUNT(state) >
			Max(BUF_STATE_GET_USAGECOUNT(state_before), 1))
		pg_atomic_compare_exchange_u64(&descriptor->state, &state,
									   state - BUF_USAGECOUNT_ONE);
}

#else

#define buffer_state(descriptor) pg_atomic_read_u32(&(descriptor)->state)
#define pin_recent_buffer(relation, block, buffer) \
	ReadRecentBuffer((relation)->rd_locator, MAIN_FORKNUM, block, buffer)
#define take_back_use(buffer, state_before) ((void) (state_before))

#endif

/*
 * Where the block is now, if anywhere.  It may be gone by the time it is used, or
 * have arrived since, and a seeded run overlooks some that are there.
 */
static inline Buffer
shared_buffers_find(Relation relation, BlockNumber block)
{
	BufferTag tag;
	uint32	  hash;
	int		  id;

	InitBufferTag(&tag, &relation->rd_locator, MAIN_FORKNUM, block);
	hash = BufTableHashCode(&tag);
	LWLockAcquire(BufMappingPartitionLock(hash), LW_SHARED);
	id = BufTableLookup(&tag, hash);
	LWLockRelease(BufMappingPartitionLock(hash));
	return observed_fact(id >= 0) && id >= 0 ? id + 1 : InvalidBuffer;
}

/*
 * With nothing read early, a lookup that misses is only made again later.  So
 * once misses outnumber hits by CHECK_INTERVAL, as many lookups are skipped.
 */
static inline Buffer
shared_buffers_find_unless_futile(Relation relation, BlockNumber block,
								  int *futility)
{
	Buffer buffer;

	if (*futility > CHECK_INTERVAL)
	{
		--*futility;
		return InvalidBuffer;
	}
	buffer = shared_buffers_find(relation, block);
	if (buffer != InvalidBuffer)
		*futility = Max(*futility - 1, 0);
	else if (++*futility > CHECK_INTERVAL)
		*futility += CHECK_INTERVAL;
	return buffer;
}

/* An unlocked look, which is good enough to decide on a prefetch. */
static inline bool
shared_buffers_seem_to_hold(Buffer buffer, Relation relation, BlockNumber block)
{
	const volatile BufferTag *tag = &GetBufferDescriptor(buffer - 1)->tag;

	return tag->blockNum == block &&
		   tag->relNumber == relation->rd_locator.relNumber &&
		   observed_fact(true);
}

/* The same kind of look.  InvalidRelFileNumber unless the page is this database's. */
static inline RelFileNumber
shared_buffers_file_of(Buffer buffer)
{
	BufferTag tag = GetBufferDescriptor(buffer - 1)->tag;

	return tag.dbOid == MyDatabaseId ? tag.relNumber : InvalidRelFileNumber;
}

/* Tells the CPU of what it takes to pin a page and find a row on it. */
static inline void
shared_buffers_warm(Buffer buffer, OffsetNumber offset)
{
	PageHeader page = (PageHeader) BufferGetBlock(buffer);

	__builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
	__builtin_prefetch(page);
	__builtin_prefetch(&page->pd_linp[offset - 1]);
}

/* Pins a block that was just loaded; it has been counted as a read already. */
static inline bool
shared_buffers_pin_loaded(Buffer buffer, Relation relation, BlockNumber block)
{
	uint64 state;

	if (buffer == InvalidBuffer)
		return false;
	state = buffer_state(GetBufferDescriptor(buffer - 1));
	if (!pin_recent_buffer(relation, block, buffer))
		return false;
	take_back_use(buffer, state);
	pgBufferUsage.shared_blks_hit--;
	return true;
}

/* How many backends have it pinned.  A second pin of the same backend's adds none. */
static inline int
shared_buffers_pinners(Buffer buffer)
{
	return (int) BUF_STATE_GET_REFCOUNT(
		buffer_state(GetBufferDescriptor(buffer - 1)));
}

/*
 * Pins a block without a lookup, leaving the traces that ReadBuffer() would.
 * ReadRecentBuffer() does not raise the usage count, so it serves only buffers
 * whose count is at its limit.
 */
static inline bool
shared_buffers_pin_hit(Buffer buffer, Relation relation, BlockNumber block)
{
	uint64 state = buffer_state(GetBufferDescriptor(buffer - 1));

	if (BUF_STATE_GET_USAGECOUNT(state) < BM_MAX_USAGE_COUNT ||
		!pin_recent_buffer(relation, block, buffer))
		return false;
	pgstat_count_buffer_read(relation);
	pgstat_count_buffer_hit(relation);
	count_buffer_hit_in_pg_stat_io();
	return true;
}

#endif
