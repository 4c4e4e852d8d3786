/*
 * worker_batch.c
 *	  Has the I/O workers copy blocks from the kernel's cache, a batch at a time.
 *
 * Waking a worker costs as much as the copy, and a read stream does it for every
 * block.  A batch shares one wake-up, and the backend works on meanwhile.
 *
 * Nobody asks how these reads went, so a bad block raises no error: its buffer
 * stays invalid, and whoever needs it reads it again.  Nor do we keep pins.  The
 * I/O subsystem has its own until a read ends.
 */
#include "postgres.h"

#include "compat.h"
#include "reader/guarded_io.h"
#include "reader/worker_batch.h"

/* Fewer reads do not pay for the wake-ups. */
#define MIN_BATCH 16

/* The depth is meant for a device, which these reads do not burden. */
#define READS_PER_DEPTH 4

/* How many reads a batch may have now; 0 if there should be none. */
int
worker_batch_limit(int depth)
{
	int limit = Min(Min(READS_PER_DEPTH * depth, MAX_BATCH),
					Min(reads_for_io_workers(), spare_pins()));

	return limit < MIN_BATCH || reads_have_side_effects() ? 0 : limit;
}

bool
worker_batch_is_done(WorkerBatch *batch)
{
	while (batch->finished < batch->started &&
		   read_has_ended(&batch->reads[batch->finished]))
		batch->finished++;
	return batch->finished == batch->started;
}

/* Until worker_batch_submit(), the caller must do nothing that could block. */
void
worker_batch_begin(WorkerBatch *batch)
{
	Assert(batch->finished == batch->started);
	batch->finished = batch->started = 0;
	hold_back_reads();
}

/* Returns the buffer that is to hold the block, unpinned. */
Buffer
worker_batch_add(WorkerBatch *batch, Relation relation, BlockNumber block)
{
	Buffer buffer;

	Assert(batch->started < MAX_BATCH);
	if (start_read(&batch->reads[batch->started], relation, block, &buffer))
		batch->started++;
	ReleaseBuffer(buffer);
	return buffer;
}

void
worker_batch_submit(void)
{
	submit_reads();
}

/* Must precede freeing the batch, since a read leaves its result there. */
void
worker_batch_await(WorkerBatch *batch)
{
	while (batch->finished < batch->started)
		await_read(&batch->reads[batch->finished++]);
}
