/*
 * request_window.h
 *	  The blocks that a reader has been asked for, in the order of need.
 *
 * A ring, with a hash table that finds a block's request until it is retired.
 * The ring grows with use, since most scans are short; so a pointer to a request
 * is good only until the next window_add().
 */
#ifndef PREFETCH_SCAN_REQUEST_WINDOW_H
#define PREFETCH_SCAN_REQUEST_WINDOW_H

#include "common/hashfn.h"
#include "storage/block.h"
#include "storage/buf.h"

#include "reader/congestion.h"

typedef enum RequestState
{
	REQUEST_WAITING,
	REQUEST_STARTED,
	REQUEST_LEFT_TO_KERNEL, /* whose read-ahead should get there first */
	REQUEST_ON_DEMAND,		/* will not be read early */
	REQUEST_RETIRED,
} RequestState;

typedef struct Request
{
	BlockNumber block;
	uint8		state;
	bool		in_flight; /* stands for its whole run in the depth */
	bool		shows_latency;
	bool   speculative; /* its read counts against the statement's allowance */
	Buffer buffer;		/* that an I/O worker was given for it */
	uint64 ticket;		/* in the stream's queue, or 0 */
	int64  started_us;

	/* If advice put a read in flight. */
	ReadNumber read;	   /* among the device's */
	int64	   advised_us; /* before the call, which may have lost the CPU */
} Request;

typedef struct PendingBlock
{
	BlockNumber block;
	uint16		position; /* its low bits */
	char		status;
} PendingBlock;

#define SH_PREFIX pending
#define SH_ELEMENT_TYPE PendingBlock
#define SH_KEY_TYPE BlockNumber
#define SH_KEY block
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define INITIAL_SLOTS 32

typedef struct RequestWindow
{
	Request		 *ring; /* NULL until window_allocate() */
	pending_hash *pending;
	uint32		  capacity; /* a power of two */
	uint32		  slots;	/* another: how much of that is allocated */
	uint64		  oldest;
	uint64		  end;
} RequestWindow;

static inline void
window_allocate(RequestWindow *window, MemoryContext context)
{
	Assert((window->capacity & (window->capacity - 1)) == 0);
	Assert(window->capacity <= PG_UINT16_MAX);
	window->slots = Min(INITIAL_SLOTS, window->capacity);
	window->ring = MemoryContextAlloc(context, sizeof(Request) * window->slots);
	window->pending = pending_create(context, INITIAL_SLOTS, NULL);
}

/* Retired requests count until all older ones are retired too. */
static inline int
window_length(const RequestWindow *window)
{
	return (int) (window->end - window->oldest);
}

static inline int
window_pending(const RequestWindow *window)
{
	return window->pending ? (int) window->pending->members : 0;
}

static inline Request *
window_at(const RequestWindow *window, uint64 position)
{
	return &window->ring[position & (window->slots - 1)];
}

static inline Request *
window_find(const RequestWindow *window, BlockNumber block)
{
	PendingBlock *entry;

	if (window_length(window) == 0)
		return NULL;
	entry = pending_lookup(window->pending, block);
	return entry ? window_at(window, entry->position) : NULL;
}

/* Moves the position up to the next waiting request; NULL if there is none. */
static inline Request *
window_next_waiting(const RequestWindow *window, uint64 *position)
{
	for (*position = Max(*position, window->oldest); *position < window->end;
		 ++*position)
	{
		if (window_at(window, *position)->state == REQUEST_WAITING)
			return window_at(window, *position);
	}
	return NULL;
}

/* With two copies of a full ring in a row, each position finds its request. */
static inline void
window_grow(RequestWindow *window)
{
	window->ring = repalloc_array(window->ring, Request, 2 * window->slots);
	memcpy(window->ring + window->slots, window->ring,
		   sizeof(Request) * window->slots);
	window->slots *= 2;
}

/* Does nothing if the window is full. */
static inline void
window_add(RequestWindow *window, BlockNumber block)
{
	bool found;

	if (window->end - window->oldest == window->capacity)
		return;
	if (window->end - window->oldest == window->slots)
		window_grow(window);
	pending_insert(window->pending, block, &found)->position =
		(uint16) window->end;
	Assert(!found);
	*window_at(window, window->end++) = (Request){block, REQUEST_WAITING};
}

static inline void
window_retire(RequestWindow *window, Request *request)
{
	Assert(request->state != REQUEST_RETIRED);
	request->state = REQUEST_RETIRED;
	pending_delete(window->pending, request->block);
	while (window->oldest < window->end &&
		   window_at(window, window->oldest)->state == REQUEST_RETIRED)
		window->oldest++;
}

#endif
