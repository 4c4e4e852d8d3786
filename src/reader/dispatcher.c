/*
 * dispatcher.c
 *	  Starts the reads for a block reader's requests.
 *
 * A read starts from the oldest waiting block, and takes that block's waiting
 * neighbours along.  Requests for 42, 10, 41, 43 become one read of 41 to 43,
 * and then one of 10.  Descending and jittered scans thus get large reads, while
 * scattered blocks keep their priority.
 *
 * The controller chooses the method.  Advice keeps the device busy whatever the
 * I/O method, and holds no pins.  The stream does the work where advice is no
 * use, and the I/O workers where the kernel has the blocks already.
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "reader/dispatcher.h"
#include "reader/observe.h"
#include "reader/statement_allowance.h"
#include "reader/stream_queue.h"
#include "reader/worker_batch.h"

struct Dispatcher
{
	ReadRequests *requests;
	MemoryContext context;
	uint64		  unstarted;  /* no request before this position is waiting */
	uint64		  unfinished; /* nor is any before this one in flight */
	int			  in_flight;  /* reads */
	bool		  has_left_to_kernel;

	/* NULL until first needed. */
	StreamQueue *stream;
	WorkerBatch *batch;
};

Dispatcher *
dispatcher_create(MemoryContext context, ReadRequests *requests)
{
	Dispatcher *dispatcher = MemoryContextAlloc(context, sizeof(Dispatcher));

	*dispatcher = (Dispatcher){requests, context};
	return dispatcher;
}

/* How many more blocks may be read early?  No other reader can use up the first. */
static inline int64
blocks_allowed(const ReadRequests *requests)
{
	if (!requests->limits_waste)
		return MAX_PENDING_BLOCKS;
	return Min(allowance_left(&requests->allowance),
			   Max(statement_allowance_left(),
				   requests->allowance.unused == 0));
}

static inline bool
is_waiting(const RequestWindow *window, BlockNumber block)
{
	const Request *request = window_find(window, block);

	return request && request->state == REQUEST_WAITING;
}

static BlockRange
gather_run(const RequestWindow *window, BlockNumber block, int64 max_length)
{
	BlockRange run = {block, 1};

	while (run.length < max_length &&
		   is_waiting(window, run.first + run.length))
		run.length++;
	while (run.length < max_length && run.first > 0 &&
		   is_waiting(window, run.first - 1))
		run.first--, run.length++;
	return run;
}

static bool start_next_run(Dispatcher *dispatcher);

/* Without advice, it is the stream that sets the pace. */
static void
refill_stream(void *argument)
{
	Dispatcher *dispatcher = argument;

	if (!read_policy_advises(dispatcher->requests->policy))
		start_next_run(dispatcher);
}

static bool
stream_has_room(Dispatcher *dispatcher, int blocks)
{
	ReadRequests *requests = dispatcher->requests;

	if (dispatcher->stream == NULL)
		dispatcher->stream =
			stream_queue_create(dispatcher->context, requests->relation,
								requests->window.capacity, &requests->recent,
								refill_stream, dispatcher);
	return stream_queue_has_room(dispatcher->stream, blocks);
}

static void
count_read(ReadRequests *requests, int blocks, int64 depth)
{
	requests->allowance.unused += blocks;
	requests->counters->requested += blocks;
	requests->counters->reads++;
	requests->counters->depth_sum += depth;
}

/* Starts one read: a waiting block, and as many of its neighbours as fit. */
static void
start_run(Dispatcher *dispatcher, Request *lead)
{
	ReadRequests  *requests = dispatcher->requests;
	RequestWindow *window = &requests->window;
	BlockRange	   run =
		gather_run(window, lead->block,
				   Min(blocks_allowed(requests), io_combine_limit));
	RunPlan plan = read_policy_plan_run(
		requests->policy, requests->relation, &requests->walks,
		(RunRequest){run, window_pending(window), requests->max_lead,
					 requests->relation_size});
	bool streamed = plan.streamed && stream_has_room(dispatcher, run.length);
	RequestState state = plan.advised || streamed ? REQUEST_STARTED :
						 plan.left_to_kernel	  ? REQUEST_LEFT_TO_KERNEL :
													REQUEST_ON_DEMAND;

	Assert(lead->state == REQUEST_WAITING);
	for (BlockNumber block = run.first; block < run.first + run.length; block++)
	{
		Request *request = run.length == 1 ? lead : window_find(window, block);

		request->state = state;
		request->speculative = state == REQUEST_STARTED &&
							   requests->limits_waste;
		if (streamed)
			request->ticket = stream_queue_add(dispatcher->stream, block);
	}
	lead->shows_latency = plan.shows_latency;
	requests->kernel_leads = plan.left_to_kernel;
	dispatcher->has_left_to_kernel |= plan.left_to_kernel;
	if (state != REQUEST_STARTED)
		return;

	if (requests->limits_waste)
		statement_allowance_spend(run.length);
	lead->advised_us = plan.advice.length > 0 ? clock_us() : 0;
	lead->in_flight =
		!plan.advised ||
		(plan.advice.length > 0 &&
		 read_policy_advise(requests->policy, requests->relation, &plan));
	lead->started_us = clock_us();
	if (lead->in_flight && !plan.streamed)
		lead->read = read_policy_note_started(requests->policy,
											  requests->relation,
											  lead->started_us);
	dispatcher->in_flight += lead->in_flight;
	requests->counters->sequential += plan.sequential ? run.length : 0;
	count_read(requests, run.length,
			   Min(dispatcher->in_flight +
					   walk_swept_ahead(&requests->walks) / io_combine_limit,
				   Max(requests->depth, 1)));
}

static bool
start_next_run(Dispatcher *dispatcher)
{
	Request *request = window_next_waiting(&dispatcher->requests->window,
										   &dispatcher->unstarted);

	if (request == NULL || blocks_allowed(dispatcher->requests) <= 0)
		return false;
	start_run(dispatcher, request);
	return true;
}

static void
start_batch(Dispatcher *dispatcher)
{
	ReadRequests *requests = dispatcher->requests;
	int			  count;

	if (dispatcher->batch == NULL)
		dispatcher->batch = worker_batch_create(dispatcher->context,
												requests->relation);
	count = worker_batch_start(dispatcher->batch, &requests->window,
							   blocks_allowed(requests));
	for (int depth = 1; depth <= count; depth++)
		count_read(requests, 1, depth);
}

/* The kernel has proved too slow, so its blocks wait for their turn again. */
static void
take_back_from_kernel(Dispatcher *dispatcher)
{
	ReadRequests  *requests = dispatcher->requests;
	RequestWindow *window = &requests->window;

	for (uint64 position = window->oldest; position < window->end; position++)
	{
		if (window_at(window, position)->state == REQUEST_LEFT_TO_KERNEL)
			window_at(window, position)->state = REQUEST_WAITING;
	}
	requests->walks = (WalkDetector){0};
	dispatcher->unstarted = dispatcher->unfinished = window->oldest;
	requests->kernel_leads = dispatcher->has_left_to_kernel = false;
}

/*
 * While the backend waits for another relation, this one's reads finish too.
 * Their places are free, however long it takes the caller to come for the blocks.
 */
static void
free_finished_places(Dispatcher *dispatcher)
{
	ReadRequests *requests = dispatcher->requests;
	int64 finished_us = read_policy_finished_through_us(requests->policy,
														requests->relation);

	for (dispatcher->unfinished =
			 Max(dispatcher->unfinished, requests->window.oldest);
		 dispatcher->unfinished < dispatcher->unstarted;
		 dispatcher->unfinished++)
	{
		Request *request = window_at(&requests->window, dispatcher->unfinished);

		if (request->in_flight && request->started_us >= finished_us)
			break;
		dispatcher_retire(dispatcher, request);
	}
}

/* The device is asked last, since it takes a refusal for unmet demand. */
static bool
may_start_early(Dispatcher *dispatcher)
{
	const ReadRequests *requests = dispatcher->requests;

	return dispatcher->in_flight < requests->depth &&
		   read_policy_advises(requests->policy) &&
		   window_next_waiting(&requests->window, &dispatcher->unstarted) &&
		   read_policy_admits_read(requests->policy, requests->relation);
}

/*
 * Starts as many reads as the depth allows.  Under direct I/O there is nothing
 * to do yet: the stream asks for blocks as it has room.
 */
void
dispatcher_start(Dispatcher *dispatcher)
{
	const ReadRequests *requests = dispatcher->requests;

	if (read_policy_mode(requests->policy) == READ_OFFLOADED)
		start_batch(dispatcher);
	else if (dispatcher->has_left_to_kernel &&
			 read_policy_advises(requests->policy) &&
			 !read_policy_trusts_kernel(requests->policy, requests->relation))
		take_back_from_kernel(dispatcher);
	if (read_policy_mode(requests->policy) == READ_ADVISED)
		free_finished_places(dispatcher);
	while (may_start_early(dispatcher) && start_next_run(dispatcher))
		;
}

bool
dispatcher_is_busy(const Dispatcher *dispatcher)
{
	const ReadRequests *requests = dispatcher->requests;
	int					depth = Max(requests->depth, 1);

	return window_pending(&requests->window) >= 2 * depth &&
		   (dispatcher->in_flight >= depth ||
			!read_policy_admits_read(requests->policy, requests->relation));
}

/* The request's block is about to be needed, so it cannot wait for its turn. */
void
dispatcher_start_request(Dispatcher *dispatcher, Request *request)
{
	if (request->state == REQUEST_WAITING &&
		blocks_allowed(dispatcher->requests) > 0)
		start_run(dispatcher, request);
}

/* If the stream was given the request's block, waits for it. */
void
dispatcher_await(Dispatcher *dispatcher, const Request *request)
{
	if (request->ticket > 0)
		stream_queue_await(dispatcher->stream, request->ticket);
}

/* The request's read is over, or no longer of interest. */
void
dispatcher_retire(Dispatcher *dispatcher, Request *request)
{
	dispatcher->in_flight -= request->in_flight;
	request->in_flight = false;
	Assert(dispatcher->in_flight >= 0);
}

void
dispatcher_release_pins(Dispatcher *dispatcher)
{
	if (dispatcher->batch)
		worker_batch_await(dispatcher->batch);
	if (dispatcher->stream)
		stream_queue_release_pins(dispatcher->stream);
}

/* All requests have been retired. */
void
dispatcher_reset(Dispatcher *dispatcher)
{
	Assert(dispatcher->in_flight == 0);
	dispatcher_release_pins(dispatcher);
	if (dispatcher->stream)
		stream_queue_clear(dispatcher->stream);
}
