/*
 * guarded_io.c
 *	  Loads blocks that the query may never need, without failing on bad ones.
 *
 * The buffer manager reports a bad block as an error, even while a stream is
 * only being closed.  So every call of it here goes through core/hint_guard.c,
 * and the pins belong to a resource owner of their own.
 */
#include "postgres.h"

#include "compat.h"
#include "core/hint_guard.h"
#include "reader/guarded_io.h"

/* With these, merely reading a bad block warns, and may overwrite it. */
bool
reads_have_side_effects(void)
{
	return zero_damaged_pages || ignore_checksum_failure;
}

static void
run_guarded(GuardedIO *io, HintAction action)
{
	MemoryContext caller = MemoryContextSwitchTo(io->context);

	if (!try_buffers_for_hint(action, io, &io->owner))
	{
		io->stream = NULL;
		io->buffer = InvalidBuffer;
		io->failed = true;
	}
	MemoryContextSwitchTo(caller);
}

static void
end_stream(void *argument)
{
	GuardedIO *io = argument;

	read_stream_end(io->stream);
	io->stream = NULL;
}

static void
take_from_stream(void *argument)
{
	GuardedIO *io = argument;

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
load_block(void *argument)
{
	GuardedIO *io = argument;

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
	release_hint_owner(&io->owner);
}
