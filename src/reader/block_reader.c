/*
 * block_reader.c
 *	  Reads one relation's blocks ahead of their use.
 *
 *	request -> LRU -> window -> sorted run -> sequential detector -> advice
 *				|		 |						   |
 *			 repeats	 +-> I/O workers' batch	   +-> read stream
 *
 * The caller announces blocks in the order of need, and later asks for each.
 * Those that shared buffers lack wait in the window, from which dispatcher.c
 * starts their reads.  This file keeps the window and hands out the pins.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "core/hint_guard.h"
#include "core/shared_buffers.h"
#include "reader/block_reader.h"
#include "reader/dispatcher.h"
#include "reader/guarded_io.h"
#include "reader/observe.h"
#include "reader/statement_allowance.h"
#include "reader/worker_batch.h"
#include "stats/tally.h"

struct BlockReader
{
	ReadRequests  requests;
	MemoryContext context;
	Dispatcher	 *dispatcher; /* NULL until the first block is missing */
	GuardedIO	  loader;	  /* for block_reader_try_read() */
	int			  futility;	  /* of lookups in shared buffers */
};

BlockReader *
block_reader_create(Relation relation, ReadPolicy *policy, WasteLimit limit,
					ReadCounters *counters)
{
	BlockReader *reader = palloc_object(BlockReader);
	int depth = observed_amount(read_policy_add_relation(policy, relation));

	/* Blocks gather into runs behind the full-sized reads that are in flight. */
	int blocks = 2 * Max(depth * io_combine_limit, KERNEL_READAHEAD);

	Assert(!RelationUsesLocalBuffers(relation));
	*reader = (BlockReader){
		.requests.relation = relation,
		.requests.policy = policy,
		.requests.counters = counters,
		.requests.depth = depth,
		.requests.window.capacity =
			pg_nextpower2_32(Min(blocks, MAX_PENDING_BLOCKS)),
		.requests.max_lead = PG_INT64_MAX,
		.requests.limits_waste = limit == LIMITED_BY_READER,
		.context = CurrentMemoryContext,
		.loader = {relation, CurrentMemoryContext},
	};
	recent_blocks_init(&reader->requests.recent);
	return reader;
}

/* The block that was last read on demand, if any, may be the start of a walk. */
void
block_reader_take_over(BlockReader *reader, BlockNumber read_last)
{
	if (!BlockNumberIsValid(read_last))
		return;
	walk_follow(&reader->requests.walks, (BlockRange){read_last, 1});
	statement_allowance_note_use(false);
}

void
block_reader_limit_waste(BlockReader *reader, WasteLimit limit)
{
	reader->requests.limits_waste = limit == LIMITED_BY_READER;
}

/* At most so many blocks will be needed beyond those requested.  See walk.c. */
void
block_reader_limit_sweeps(BlockReader *reader, int64 max_lead)
{
	reader->requests.max_lead = Max(max_lead, 0);
}

/* How many blocks have been requested, found missing, and not yet used? */
int
block_reader_pending(const BlockReader *reader)
{
	return window_pending(&reader->requests.window);
}

/* Are as many reads in flight as may be, with as many requests waiting behind it? */
bool
block_reader_is_busy(const BlockReader *reader)
{
	return reader->dispatcher && dispatcher_is_busy(reader->dispatcher);
}

/* Has the block been advised, without that adding a read to those in flight? */
bool
block_reader_is_free(const BlockReader *reader, BlockNumber block)
{
	const Request *request = window_find(&reader->requests.window, block);

	return request && request->state == REQUEST_STARTED &&
		   !request->in_flight &&
		   read_policy_mode(reader->requests.policy) == READ_ADVISED;
}

/* The clock_us() at which the block's read began; 0 if it has none under way. */
int64
block_reader_started_us(const BlockReader *reader, BlockNumber block)
{
	const Request *request = window_find(&reader->requests.window, block);

	return request ? request->started_us : 0;
}

/*
 * Should the block be collected now, having had the time that the device takes?
 * Never without advice.  A stream starts reads only as it is awaited, so it has
 * to be given all the requests there are before that.
 */
bool
block_reader_is_due(const BlockReader *reader, BlockNumber block)
{
	const ReadPolicy *policy = reader->requests.policy;

	return read_policy_advises(policy) &&
		   block_reader_started_us(reader, block) <=
			   clock_us() - read_policy_latency_us(policy);
}

/* Would reading the block now mean a wait for advice that has been, or will be, given? */
bool
block_reader_is_under_way(const BlockReader *reader, BlockNumber block)
{
	const Request *request = window_find(&reader->requests.window, block);

	return request &&
		   read_policy_mode(reader->requests.policy) == READ_ADVISED &&
		   (request->state != REQUEST_STARTED ||
			!block_reader_is_due(reader, block));
}

/* How many more missing blocks is it useful to announce now? */
int
block_reader_room(const BlockReader *reader)
{
	const ReadRequests *requests = &reader->requests;
	int64				useful = requests->window.capacity;

	if (read_policy_mode(requests->policy) == READ_OFFLOADED)
		useful = Min(useful, 2 * OFFLOAD_EPOCH);
	else if (requests->kernel_leads)
		useful = 2 * FREE_BLOCKS; /* enough to see the walk end */
	else if (requests->limits_waste)
	{
		/* As many again as may be read can gather into runs behind those. */
		useful = Min(useful, 2 * allowance_total(&requests->allowance));
	}
	return observed_amount(
		Max((int) useful - window_length(&requests->window), 0));
}

/* A corrupt index may point anywhere; that is for the consumer to find. */
static bool
block_exists(ReadRequests *requests, BlockNumber block)
{
	if (block >= requests->relation_size)
		requests->relation_size = size_for_hint(requests->relation);
	return block < requests->relation_size;
}

static void
add_request(BlockReader *reader, BlockNumber block)
{
	if (reader->dispatcher == NULL)
	{
		window_allocate(&reader->requests.window, reader->context);
		reader->dispatcher = dispatcher_create(reader->context,
											   &reader->requests);
	}
	if (block_exists(&reader->requests, block))
		window_add(&reader->requests.window, block);
}

/*
 * Announces a block.  Returns the buffer that seems to hold it, unpinned, or
 * InvalidBuffer if it has to be read.
 */
Buffer
block_reader_request(BlockReader *reader, BlockNumber block)
{
	ReadRequests *requests = &reader->requests;
	Buffer		  buffer = recent_blocks_lookup(&requests->recent, block);
	ReadMode	  mode = read_policy_mode(requests->policy);

	if (buffer != InvalidBuffer &&
		!shared_buffers_seem_to_hold(buffer, requests->relation, block))
		buffer = InvalidBuffer;
	if (buffer != InvalidBuffer || window_find(&requests->window, block))
	{
		requests->counters->repeats += mode != READ_ON_DEMAND;
		return buffer;
	}

	if (mode == READ_ON_DEMAND)
		buffer = shared_buffers_find_unless_futile(requests->relation, block,
												   &reader->futility);
	else if (mode != READ_FORCED)
		buffer = shared_buffers_find(requests->relation, block);
	if (buffer != InvalidBuffer)
		recent_blocks_remember(&requests->recent, block, buffer);
	else if (mode != READ_ON_DEMAND)
		add_request(reader, block);
	return buffer;
}

/* Starts as many of the requested reads as may be in flight. */
void
block_reader_start(BlockReader *reader)
{
	if (window_length(&reader->requests.window) > 0)
		dispatcher_start(reader->dispatcher);
}

static void
retire(BlockReader *reader, Request *request, bool used)
{
	ReadRequests *requests = &reader->requests;

	if (used && request->state == REQUEST_STARTED)
	{
		requests->allowance.unused--;
		requests->allowance.used++;
		requests->counters->used++;
	}
	else if (used && request->state == REQUEST_LEFT_TO_KERNEL)
		requests->allowance.used++;
	else if (used)
		requests->allowance.read_on_demand++;

	if (used && tally_is_running())
		tally_add_request(RelationGetRelid(requests->relation),
						  request->state == REQUEST_STARTED,
						  request->state == REQUEST_LEFT_TO_KERNEL);
	if (used)
		statement_allowance_note_use(request->speculative);

	dispatcher_retire(reader->dispatcher, request);
	window_retire(&requests->window, request);
}

static void
note_arrival(BlockReader *reader, const Request *request, int64 since_us)
{
	int64	now_us = clock_us();
	Arrival arrival = {
		.wait_us = now_us - since_us,
		.left_to_kernel = request->state == REQUEST_LEFT_TO_KERNEL,
	};

	if (request->in_flight)
	{
		read_policy_note_finished(reader->requests.policy,
								  reader->requests.relation, request->read,
								  request->started_us);
		arrival.read = request->read;
		arrival.advised_us = request->advised_us;
		arrival.now_us = now_us;
	}
	if (request->shows_latency)
		arrival.age_us = request->state == REQUEST_STARTED ?
							 now_us - request->started_us :
							 arrival.wait_us;
	reader->requests.counters->waits += arrival.wait_us >= QUICK_READ_US;
	read_policy_note_arrival(reader->requests.policy, reader->requests.relation,
							 arrival);
}

/* Pins a block that may have been loaded by the stream, or else reads it. */
static Buffer
pin_or_read(BlockReader *reader, BlockNumber block, bool guarded)
{
	Relation relation = reader->requests.relation;
	Buffer	 buffer = recent_blocks_lookup(&reader->requests.recent, block);

	if (shared_buffers_pin_loaded(buffer, relation, block))
		return buffer;
	if (!guarded)
		return ReadBuffer(relation, block);
	buffer = guarded_io_load(&reader->loader, block);
	return shared_buffers_pin_loaded(buffer, relation, block) ? buffer :
																InvalidBuffer;
}

static Buffer
wait_and_pin(BlockReader *reader, Request *request, bool guarded)
{
	int64  since_us;
	Buffer buffer;

	dispatcher_start_request(reader->dispatcher, request);
	since_us = clock_us();
	dispatcher_await(reader->dispatcher, request);
	buffer = pin_or_read(reader, request->block, guarded);
	note_arrival(reader, request, since_us);

	if (buffer != InvalidBuffer)
		recent_blocks_remember(&reader->requests.recent, request->block,
							   buffer);
	return buffer;
}

static Buffer
read_requested(BlockReader *reader, Request *request, bool guarded)
{
	ReadRequests *requests = &reader->requests;
	Buffer		  buffer = request->buffer;

	if (shared_buffers_pin_loaded(buffer, requests->relation, request->block))
		worker_batch_warm_next(&requests->window);
	else if (read_policy_mode(requests->policy) == READ_OFFLOADED && !guarded)
		buffer = ReadBuffer(requests->relation, request->block);
	else
		buffer = wait_and_pin(reader, request, guarded);
	retire(reader, request, true);
	read_policy_note_miss(requests->policy);
	block_reader_start(reader);
	return buffer;
}

/*
 * Pins a block that the query needs; a bad one is an error.  The hint is what
 * block_reader_request() returned, if it was called.
 */
Buffer
block_reader_read(BlockReader *reader, BlockNumber block, Buffer hint)
{
	ReadRequests *requests = &reader->requests;
	int64		  reads_before;
	Buffer		  buffer;

	if (hint == InvalidBuffer)
	{
		Request *request = window_find(&requests->window, block);

		if (request)
			return read_requested(reader, request, false);
		hint = recent_blocks_lookup(&requests->recent, block);
	}

	reads_before = observed_reads();
	if (hint != InvalidBuffer &&
		shared_buffers_pin_hit(hint, requests->relation, block))
		buffer = hint;
	else
		buffer = ReadBuffer(requests->relation, block);
	if (observed_reads() != reads_before)
	{
		requests->allowance.read_on_demand++;
		block_reader_take_over(reader, block);
		read_policy_note_miss(requests->policy);
	}
	return buffer;
}

/* Pins a block that only serves a hint.  Returns InvalidBuffer if it is bad. */
Buffer
block_reader_try_read(BlockReader *reader, BlockNumber block)
{
	Request *request = window_find(&reader->requests.window, block);

	if (request)
		return read_requested(reader, request, true);
	if (!block_exists(&reader->requests, block))
		return InvalidBuffer;
	return pin_or_read(reader, block, true);
}

/* Makes sure that other code, about to read this block, finds it under way. */
void
block_reader_await(BlockReader *reader, BlockNumber block)
{
	Request *request = window_find(&reader->requests.window, block);

	if (request == NULL)
		return;
	dispatcher_start_request(reader->dispatcher, request);
	dispatcher_await(reader->dispatcher, request);
}

/*
 * Other code has just read this block, and began to at that clock_us().  Telling
 * the reader is optional, and lets it learn how slow the device is.
 */
void
block_reader_note_wait(BlockReader *reader, BlockNumber block, int64 since_us)
{
	const Request *request = window_find(&reader->requests.window, block);

	if (request)
		note_arrival(reader, request, since_us);
}

/* Forgets a request whose block other code has read, or has passed by. */
void
block_reader_retire(BlockReader *reader, BlockNumber block, bool used)
{
	Request *request = window_find(&reader->requests.window, block);

	if (request)
		retire(reader, request, used);
}

/* Requests and advice stay in force. */
void
block_reader_release_pins(BlockReader *reader)
{
	guarded_io_close(&reader->loader);
	if (reader->dispatcher)
		dispatcher_release_pins(reader->dispatcher);
}

/* Forgets all requests.  What they wasted still counts against the allowance. */
void
block_reader_reset(BlockReader *reader)
{
	RequestWindow *window = &reader->requests.window;

	guarded_io_close(&reader->loader);
	while (window_length(window) > 0)
		retire(reader, window_at(window, window->oldest), false);
	if (reader->dispatcher)
		dispatcher_reset(reader->dispatcher);
}
