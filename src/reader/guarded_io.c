/*
 * guarded_io.c
 *	  Loads blocks that the query may never need, without failing on bad ones.
 *
 * The buffer manager reports a bad block as an error, even while a stream is
 * only being closed.  So these reads run under a resource owner of their own,
 * and such an error is answered by releasing that owner as an abort would.
 * That is enough, because only the buffer manager runs under the guard, and our
 * callers hold no lightweight lock.  If the query does need the block, it reads
 * it again in the ordinary way and fails as stock does.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lwlock.h"

#include "compat.h"
#include "reader/guarded_io.h"

/* With these, merely reading a bad block warns, and may overwrite it. */
bool
reads_have_side_effects(void)
{
	return zero_damaged_pages || ignore_checksum_failure;
}

static void
release_owner(GuardedIO *io)
{
	ResourceOwnerRelease(io->owner, RESOURCE_RELEASE_BEFORE_LOCKS, false,
						 false);
	ResourceOwnerRelease(io->owner, RESOURCE_RELEASE_LOCKS, false, false);
	ResourceOwnerRelease(io->owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	ResourceOwnerDelete(io->owner);
	io->owner = NULL;
}

static void
run_guarded(GuardedIO *io, void (*action)(GuardedIO *))
{
	ResourceOwner caller_owner = CurrentResourceOwner;
	MemoryContext caller_context = MemoryContextSwitchTo(io->context);
	uint32		  holdoffs = InterruptHoldoffCount;

	if (io->owner == NULL)
		io->owner = ResourceOwnerCreate(caller_owner, "prefetch_scan");
	CurrentResourceOwner = io->owner;
	PG_TRY();
	{
		action(io);
	}
	PG_CATCH();
	{
		CurrentResourceOwner = caller_owner;
		if (geterrcode() != ERRCODE_DATA_CORRUPTED &&
			geterrcode() != ERRCODE_IO_ERROR)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller_context);
		FlushErrorState();
		InterruptHoldoffCount = holdoffs;

		/* A failure to write out the buffer's old page leaves that locked. */
		LWLockReleaseAll();
		release_owner(io);
		io->stream = NULL;
		io->buffer = InvalidBuffer;
		io->failed = true;
	}
	PG_END_TRY();
	CurrentResourceOwner = caller_owner;
	MemoryContextSwitchTo(caller_context);
}

static void
end_stream(GuardedIO *io)
{
	read_stream_end(io->stream);
	io->stream = NULL;
}

static void
take_from_stream(GuardedIO *io)
{
	io->buffer = io->stream ? read_stream_next_buffer(io->stream, NULL) :
							  InvalidBuffer;

	/*
	 * A stream that once ran dry stays ended.  A new one starts at full
	 * distance, where a reset would start at 1.  READ_STREAM_SEQUENTIAL only
	 * turns the stream's own advice off.
	 */
	if (io->buffer == InvalidBuffer)
	{
		if (io->stream)
			end_stream(io);
		io->stream = read_stream_begin_relation(READ_STREAM_FULL |
													READ_STREAM_SEQUENTIAL,
												NULL, io->relation,
												MAIN_FORKNUM, io->next_block,
												io->next_block_arg, 0);
		io->buffer = read_stream_next_buffer(io->stream, NULL);
	}
	io->block = BufferGetBlockNumber(io->buffer);
	ReleaseBuffer(io->buffer);
}

static void
load_block(GuardedIO *io)
{
	io->buffer = ReadBuffer(io->relation, io->block);
	ReleaseBuffer(io->buffer);
}

/* Is a stream open, or may one be opened that can hold this many pins? */
bool
guarded_io_can_stream(const GuardedIO *io, int pins)
{
	return !io->failed && !reads_have_side_effects() &&
		   (io->stream != NULL || spare_pins() >= pins);
}

/* Waits for the stream's next block.  The caller has one more to supply or take. */
Buffer
guarded_io_stream_next(GuardedIO *io, BlockNumber *block)
{
	Assert(!io->failed);
	run_guarded(io, take_from_stream);
	*block = io->block;
	return io->buffer;
}

Buffer
guarded_io_load(GuardedIO *io, BlockNumber block)
{
	if (io->failed || reads_have_side_effects())
		return InvalidBuffer;
	io->block = block;
	run_guarded(io, load_block);
	return io->buffer;
}

/* Finishes the reads in flight, which hold pins of their own, and drops all pins. */
void
guarded_io_close(GuardedIO *io)
{
	if (io->stream)
		run_guarded(io, end_stream);
	if (io->owner)
		release_owner(io);
}
