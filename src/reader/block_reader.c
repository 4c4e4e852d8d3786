/*
 * block_reader.c
 *	  Reads one relation's blocks ahead of their use.
 *
 *	request -> LRU -> window -> sorted run -> sequential detector -> advice
 *				|		 |						   |
 *			 repeats	 +-> I/O workers' batch	   +-> read stream
 *
 * The window holds the blocks that shared buffers lack, in the order of need.
 * A read starts from its oldest waiting block and takes that block's waiting
 * neighbours along, in ascending order.  Descending and jittered scans thus
 * get large reads, while scattered blocks keep their priority.
 *
 * Advice keeps the device busy whatever the I/O method, and holds no pins.
 * The stream combines runs, and does all the work where advice is no use.  It
 * is never given a hit, so its distance does not decay, and its pins are
 * dropped as its reads complete: the consumer pins a block when it gets there.
 */
#include "postgres.h"

#include "reader/adviser.h"
#include "reader/block_reader.h"
#include "reader/clock.h"
#include "reader/guarded_io.h"
#include "reader/recent_blocks.h"
#include "reader/request_window.h"
#include "reader/shared_buffers.h"
#include "reader/worker_batch.h"

/* Blocks that may be read beyond twice those used. */
#define FREE_BLOCKS 4

/* An advised run shorter than this is cheaper to read without the stream. */
#define MIN_STREAMED_RUN 4
#define MIN_STREAM_PINS 4
#define MAX_HITS_PER_READ 6

#define MIN_WINDOW 64
#define MAX_WINDOW 4096

/* Anything quicker may have been a copy from the kernel's cache. */
#define REAL_WAIT_US 50

struct BlockReader
{
	Relation	  relation;
	ReadPolicy	 *policy;
	ReadCounters *counters;
	WasteLimit	  waste_limit;
	RecentBlocks  recent;

	/* It is allocated at the first miss, and keeps repeats out of the stream. */
	RequestWindow window;
	uint64		  unstarted; /* nothing before this is waiting */
	BlockNumber	  relation_size;

	int	   depth;
	int	   in_flight;
	uint64 started; /* blocks, for the waste limit */
	uint64 used;
	uint64 read_on_demand;
	uint64 left_to_kernel; /* among those */
	int64  hits_at_start;  /* the backend's, on any relation */
	int	   futility;
	bool   waited; /* for the block that is being used */

	Adviser adviser;

	/* Blocks for the stream, a ring: arrived <= sent <= queued. */
	GuardedIO	 io;
	BlockNumber *stream_queue;
	uint64		 arrived;
	uint64		 sent;
	uint64		 queued;

	WorkerBatch *batch; /* NULL until first needed */
};

static BlockNumber supply_stream(ReadStream *stream, void *arg,
								 void *per_buffer_data);

BlockReader *
block_reader_create(Relation relation, ReadPolicy *policy, WasteLimit limit,
					ReadCounters *counters)
{
	BlockReader *reader = palloc_object(BlockReader);

	*reader = (BlockReader){
		.relation = relation,
		.policy = policy,
		.counters = counters,
		.waste_limit = limit,
		.hits_at_start = pgBufferUsage.shared_blks_hit,
		.window.capacity = MIN_WINDOW,
		.adviser = {relation, policy, .sweep.min_density = SWEEP_IF_DENSE},
		.io = {relation, CurrentMemoryContext, supply_stream, reader},
	};
	recent_blocks_init(&reader->recent);
	return reader;
}

void
block_reader_take_over(BlockReader *reader, BlockNumber read_last)
{
	reader->adviser.streak = (Streak){read_last + 1};
}

/* Lets advice go so many blocks beyond those requested, if these are that dense. */
void
block_reader_allow_sweeps(BlockReader *reader, int min_density, int64 max_lead)
{
	reader->adviser.sweep.min_density = min_density;
	reader->adviser.max_lead = Max(max_lead, 0);
}

static void
allocate_window(BlockReader *reader)
{
	MemoryContext context = reader->io.context;
	int			  blocks;

	reader->depth = read_depth(reader->relation);

	/* Blocks gather into runs behind the full-sized reads that are in flight. */
	blocks = 2 * reader->depth * io_combine_limit;
	blocks = pg_nextpower2_32(Min(Max(blocks, MIN_WINDOW), MAX_WINDOW));
	window_allocate(&reader->window, context, blocks);
	reader->stream_queue = MemoryContextAlloc(context,
											  sizeof(BlockNumber) * blocks);
}

/*
 * How many more blocks may be read early?  A scan that has wasted its allowance
 * slowly earns a new one by reading on demand.
 */
static inline int64
allowance(const BlockReader *reader)
{
	if (reader->waste_limit == LIMITED_BY_CALLER)
		return MAX_WINDOW;
	return (int64) (2 * reader->used + reader->left_to_kernel +
					(reader->read_on_demand - reader->left_to_kernel) / 8 +
					FREE_BLOCKS - reader->started);
}

int
block_reader_pending(const BlockReader *reader)
{
	return reader->window.pending ? (int) reader->window.pending->members : 0;
}

/* How many more missing blocks is it useful to announce now? */
int
block_reader_room(const BlockReader *reader)
{
	int64 useful = 2 * reader->used + reader->left_to_kernel + 2 * FREE_BLOCKS;

	if (reader->policy->mode == READ_OFFLOADED)
		useful = OFFLOAD_REACH;
	if (reader->waste_limit == LIMITED_BY_CALLER ||
		useful > reader->window.capacity)
		useful = reader->window.capacity;
	return (int) useful - window_length(&reader->window);
}

static void
add_request(BlockReader *reader, BlockNumber block)
{
	if (reader->window.ring == NULL)
		allocate_window(reader);

	/* A corrupt index may point anywhere; that is for the consumer to find. */
	if (block >= reader->relation_size)
		reader->relation_size = RelationGetNumberOfBlocks(reader->relation);
	if (block < reader->relation_size)
		window_add(&reader->window, block);
}

/*
 * Announces a block.  Returns the buffer that seems to hold it, unpinned, or
 * InvalidBuffer if it has to be read.
 */
Buffer
block_reader_request(BlockReader *reader, BlockNumber block)
{
	Buffer	 buffer = recent_blocks_lookup(&reader->recent, block);
	ReadMode mode = reader->policy->mode;

	if (buffer != InvalidBuffer &&
		!shared_buffers_seem_to_hold(buffer, reader->relation, block))
		buffer = InvalidBuffer;
	if (buffer != InvalidBuffer || window_find(&reader->window, block))
	{
		reader->counters->repeats += mode != READ_ON_DEMAND;
		return buffer;
	}

	if (mode == READ_ON_DEMAND)
		buffer = shared_buffers_find_unless_futile(reader->relation, block,
												   &reader->futility);
	else if (mode != READ_FORCED)
		buffer = shared_buffers_find(reader->relation, block);
	if (buffer != InvalidBuffer)
		recent_blocks_remember(&reader->recent, block, buffer);
	else if (mode != READ_ON_DEMAND)
		add_request(reader, block);
	return buffer;
}

static inline bool
is_waiting(const BlockReader *reader, BlockNumber block)
{
	const Request *request = window_find(&reader->window, block);

	return request && request->state == REQUEST_WAITING;
}

static bool
should_stream(const BlockReader *reader, int length, bool advised)
{
	ReadMode mode = reader->policy->mode;

	if (mode == READ_ON_DEMAND || mode == READ_OFFLOADED)
		return false;

	/* Until advice has started a read, the device is only a suspicion. */
	if (mode == READ_ADVISED && reader->policy->device_reads == 0)
		return false;

	/* The stream's pins make every other pin dearer, and jitter or a join needs many. */
	if (mode == READ_ADVISED &&
		((advised && length < MIN_STREAMED_RUN) ||
		 pgBufferUsage.shared_blks_hit - reader->hits_at_start >
			 MAX_HITS_PER_READ *
				 (int64) (reader->used + reader->read_on_demand + 1)))
		return false;
	return reader->queued - reader->arrived + length <=
			   reader->window.capacity &&
		   guarded_io_can_stream(&reader->io, MIN_STREAM_PINS);
}

static void
count_read(BlockReader *reader, int blocks, int depth)
{
	reader->started += blocks;
	reader->counters->requested += blocks;
	reader->counters->reads++;
	reader->counters->depth_sum += depth;
}

/* Starts one read: a waiting block, and as many of its neighbours as fit. */
static void
start_run(BlockReader *reader, Request *lead)
{
	int			max_length = (int) Min(allowance(reader), io_combine_limit);
	BlockNumber first = lead->block;
	int			length = 1;
	BlockRange	run;
	Verdict		verdict;
	bool		streamed;
	int			swept;

	while (length < max_length && is_waiting(reader, first + length))
		length++;
	while (length < max_length && first > 0 && is_waiting(reader, first - 1))
		first--, length++;

	run = (BlockRange){first, length};
	verdict = adviser_judge(&reader->adviser, run, reader->depth,
							reader->started == 0 &&
								window_length(&reader->window) == 1);
	streamed = !verdict.declined &&
			   should_stream(reader, length, verdict.advised);

	for (BlockNumber block = first; block < first + length; block++)
	{
		Request *request = length == 1 ? lead :
										 window_find(&reader->window, block);

		request->state = streamed || verdict.advised ? REQUEST_STARTED :
													   REQUEST_DECLINED;
		if (streamed)
		{
			reader->stream_queue[reader->queued &
								 (reader->window.capacity - 1)] = block;
			request->ticket = ++reader->queued;
		}
	}
	if (lead->state == REQUEST_DECLINED)
		return;

	if (verdict.advised)
		lead->in_flight = adviser_advise(&reader->adviser, run, verdict.lead,
										 reader->relation_size);
	else
	{
		read_policy_note_unadvised(reader->policy);
		lead->in_flight = true;
	}

	reader->in_flight += lead->in_flight;
	swept = sweep_lead(&reader->adviser.sweep);
	reader->counters->sequential += verdict.sequential || swept > 0 ? length :
																	  0;
	count_read(reader, length,
			   Min(reader->in_flight + swept / io_combine_limit,
				   Max(reader->depth, 1)));
}

static bool
start_next_run(BlockReader *reader)
{
	Request *request = window_next_waiting(&reader->window, &reader->unstarted);

	if (request == NULL || allowance(reader) <= 0)
		return false;
	start_run(reader, request);
	return true;
}

static void
offload(BlockReader *reader)
{
	int count;

	if (reader->batch == NULL)
		reader->batch = worker_batch_create(reader->io.context,
											reader->relation, reader->depth);
	count = worker_batch_start(reader->batch, &reader->window,
							   allowance(reader));
	for (int depth = 1; depth <= count; depth++)
		count_read(reader, 1, depth);
}

/*
 * Starts as many reads as the depth allows.  Without advice there is nothing
 * to do yet: the stream asks for blocks as it has room.
 */
void
block_reader_start(BlockReader *reader)
{
	if (reader->policy->mode == READ_OFFLOADED &&
		window_length(&reader->window) > 0)
		offload(reader);
	while (adviser_is_active(&reader->adviser) &&
		   reader->in_flight < reader->depth && start_next_run(reader))
		;
}

static BlockNumber
supply_stream(ReadStream *stream, void *arg, void *per_buffer_data)
{
	BlockReader *reader = arg;

	if (reader->sent == reader->queued && !adviser_is_active(&reader->adviser))
		start_next_run(reader);
	if (reader->sent == reader->queued)
		return InvalidBlockNumber;
	return reader->stream_queue[reader->sent++ & (reader->window.capacity - 1)];
}

/* Runs the stream until the request's block has arrived, or cannot. */
static void
drain_stream(BlockReader *reader, const Request *request)
{
	while (reader->arrived < request->ticket)
	{
		BlockNumber block;
		Buffer		buffer = InvalidBuffer;

		if (guarded_io_can_stream(&reader->io, 1))
			buffer = guarded_io_stream_next(&reader->io, &block);
		if (buffer == InvalidBuffer)
		{
			guarded_io_close(&reader->io);
			reader->arrived = reader->sent = reader->queued;
			return;
		}
		reader->arrived++;
		recent_blocks_remember(&reader->recent, block, buffer);
	}
}

static void
retire(BlockReader *reader, Request *request, bool used)
{
	if (used && request->state == REQUEST_STARTED)
	{
		reader->used++;
		reader->counters->used++;
	}
	else if (used)
		reader->read_on_demand++;
	if (used && request->state == REQUEST_DECLINED)
	{
		reader->left_to_kernel++;
		read_policy_note_left_to_kernel(reader->policy, reader->waited);
	}
	reader->waited = false;

	reader->in_flight -= request->in_flight;
	window_retire(&reader->window, request);
}

/* Pins a block that may have been loaded by the stream, or else reads it. */
static Buffer
pin_or_read(BlockReader *reader, BlockNumber block, bool guarded)
{
	Buffer buffer = recent_blocks_lookup(&reader->recent, block);

	if (shared_buffers_pin_loaded(buffer, reader->relation, block))
		return buffer;
	if (!guarded)
		return ReadBuffer(reader->relation, block);
	buffer = guarded_io_load(&reader->io, block);
	return shared_buffers_pin_loaded(buffer, reader->relation, block) ?
			   buffer :
			   InvalidBuffer;
}

/* It has taken from "start" until now to obtain a requested block. */
void
block_reader_note_wait(BlockReader *reader, instr_time start)
{
	int64 microseconds = microseconds_since(start);

	if (microseconds < REAL_WAIT_US)
		return;
	reader->counters->waits++;
	reader->waited = true;
	read_policy_note_wait(reader->policy, microseconds);
}

static Buffer
wait_and_pin(BlockReader *reader, Request *request, bool guarded)
{
	instr_time start;
	Buffer	   buffer;

	if (request->state == REQUEST_WAITING && allowance(reader) > 0)
		start_run(reader, request);

	INSTR_TIME_SET_CURRENT(start);
	drain_stream(reader, request);
	buffer = pin_or_read(reader, request->block, guarded);
	block_reader_note_wait(reader, start);

	if (buffer != InvalidBuffer)
		recent_blocks_remember(&reader->recent, request->block, buffer);
	return buffer;
}

static Buffer
read_requested(BlockReader *reader, Request *request, bool guarded)
{
	Buffer buffer = request->buffer;

	if (shared_buffers_pin_loaded(buffer, reader->relation, request->block))
		worker_batch_warm_next(&reader->window);
	else if (reader->policy->mode == READ_OFFLOADED && request->ticket == 0)
		buffer = ReadBuffer(reader->relation, request->block);
	else
		buffer = wait_and_pin(reader, request, guarded);
	retire(reader, request, true);
	read_policy_note_miss(reader->policy);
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
	int64  reads_before;
	Buffer buffer;

	if (hint == InvalidBuffer)
	{
		Request *request = window_find(&reader->window, block);

		if (request)
			return read_requested(reader, request, false);
		hint = recent_blocks_lookup(&reader->recent, block);
	}
	if (hint != InvalidBuffer &&
		shared_buffers_pin_hit(hint, reader->relation, block))
		return hint;

	reads_before = pgBufferUsage.shared_blks_read;
	buffer = ReadBuffer(reader->relation, block);
	if (pgBufferUsage.shared_blks_read != reads_before)
	{
		reader->read_on_demand++;
		block_reader_take_over(reader, block);
		read_policy_note_miss(reader->policy);
	}
	return buffer;
}

/* Pins a block that only serves a hint.  Returns InvalidBuffer if it is bad. */
Buffer
block_reader_try_read(BlockReader *reader, BlockNumber block)
{
	Request *request = window_find(&reader->window, block);

	if (request)
		return read_requested(reader, request, true);
	return pin_or_read(reader, block, true);
}

/* Makes sure that other code, about to read this block, finds it under way. */
void
block_reader_await(BlockReader *reader, BlockNumber block)
{
	Request *request = window_find(&reader->window, block);

	if (request == NULL)
		return;
	if (request->state == REQUEST_WAITING)
		start_run(reader, request);
	drain_stream(reader, request);
}

/* Forgets a request whose block other code has read, or has passed by. */
void
block_reader_retire(BlockReader *reader, BlockNumber block, bool used)
{
	Request *request = window_find(&reader->window, block);

	if (request)
		retire(reader, request, used);
}

/* Requests and advice stay in force. */
void
block_reader_release_pins(BlockReader *reader)
{
	if (reader->batch)
		worker_batch_await(reader->batch);
	guarded_io_close(&reader->io);
	reader->arrived = reader->sent;
}

/* Forgets all requests.  What they wasted still counts against the allowance. */
void
block_reader_reset(BlockReader *reader)
{
	block_reader_release_pins(reader);
	reader->arrived = reader->sent = reader->queued;
	while (window_length(&reader->window) > 0)
		retire(reader, window_at(&reader->window, reader->window.oldest),
			   false);
	Assert(reader->in_flight == 0);
}
