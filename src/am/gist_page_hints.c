/*
 * gist_page_hints.c
 *	  Has the pages in a GiST scan's queue read before it gets to them.
 *
 *	the scan's queue -> forecast -> reads in flight -> shared buffers
 *
 * The scan does all of the searching: nothing here looks into a page or calls
 * the operator class.  Every queued page is needed unless the scan stops early.
 *
 * Each inner page adds to the queue and upsets the forecast.  The pages that
 * were in flight are then loaded all the same, and stay on the scan's account
 * until it comes to them.
 *
 * An ordered scan's queue also holds rows, and a forecast has to sort its way
 * through those.  So it goes only as far as the pages used so far have paid for.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/relscan.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "am/gist_page_hints.h"
#include "core/gist_queue.h"
#include "core/shared_buffers.h"
#include "reader/block_reader.h"
#include "reader/distance.h"
#include "reader/observe.h"
#include "settings.h"

/* A page that was requested, and that the scan has not come to. */
typedef struct EarlyPage
{
	BlockNumber block;
	bool		is_loaded;
	bool		was_read_early;
	bool		was_foretold; /* requested before its turn */
} EarlyPage;

/* What hinting needs; most scans never get this far. */
typedef struct Forecast
{
	BlockReader	 *reader;
	MemoryContext scratch;
	HTAB		 *early_pages;
	List		 *in_flight; /* of EarlyPage, oldest first */
	int			  depth;
	Allowance	  allowance;
	bool		  is_certain; /* the scan will run to its end */

	CpuBudget budget;
	int64	  last_cost; /* the comparisons that the latest forecast took */
	int64	  requests;

	int		   count;
	int		   renew_at; /* when the count has fallen to this */
	int		   offered;	 /* the reader has been told of the pages before this */
	int		   capacity;
	QueuedPage pages[FLEXIBLE_ARRAY_MEMBER];
} Forecast;

typedef struct PageHints
{
	GistQueueWatch watch;
	SearchHints	  *search;
	int64		   reads_seen;
	bool		   is_active;
	ReadPolicy	  *policy; /* NULL until the first miss */
	Forecast	  *forecast;
} PageHints;

static Forecast *
create_forecast(PageHints *hints)
{
	Relation  index = hints->search->scan->indexRelation;
	int		  depth = Max(read_depth(index), 1);
	int		  capacity = 4 * depth;
	HASHCTL	  table = {.keysize = sizeof(BlockNumber),
					   .entrysize = sizeof(EarlyPage),
					   .hcxt = CurrentMemoryContext};
	Forecast *forecast =
		palloc0(offsetof(Forecast, pages) + sizeof(QueuedPage) * capacity);

	forecast->depth = depth;
	forecast->capacity = capacity;
	cpu_budget_note_saving(&forecast->budget,
						   FREE_BLOCKS * read_policy_latency_us(hints->policy));
	forecast->reader = block_reader_create(index, hints->policy,
										   LIMITED_BY_CALLER,
										   &hints->search->counters->index);
	block_reader_limit_sweeps(forecast->reader, 0);
	forecast->scratch = AllocSetContextCreate(CurrentMemoryContext,
											  "prefetch_scan GiST forecast",
											  ALLOCSET_DEFAULT_SIZES);
	forecast->early_pages = hash_create("prefetch_scan GiST pages", capacity,
										&table,
										HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return forecast;
}

static inline int64
comparisons_allowed(const Forecast *forecast)
{
	return cpu_budget_steps(&forecast->budget, QUEUE_COMPARISON_NS);
}

static void
renew_forecast(PageHints *hints)
{
	const SearchHints *search = hints->search;
	Forecast		  *forecast = hints->forecast;
	MemoryContext	   caller;

	/* A page behind more rows than this would arrive long before its turn. */
	int64 entries = forecast->depth * read_policy_hints_per_read(hints->policy);

	forecast->is_certain = search->methods == NULL ||
						   search->methods->rows_certain(search->owner) ==
							   PG_INT64_MAX;
	if (!forecast->is_certain)
		entries = Min(entries, search->methods->rows_wanted(search->owner));

	caller = MemoryContextSwitchTo(forecast->scratch);
	forecast->last_cost = comparisons_allowed(forecast);
	forecast->count = gist_queue_foretell(&hints->watch, entries,
										  &forecast->last_cost, forecast->pages,
										  forecast->capacity);
	cpu_budget_spend(&forecast->budget, forecast->last_cost,
					 QUEUE_COMPARISON_NS);
	forecast->offered = 0;
	forecast->renew_at = Min(forecast->depth, forecast->count / 2);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(forecast->scratch);
}

static void
request_page(Forecast *forecast, int position)
{
	BlockNumber block = forecast->pages[position].block;
	int			pending = block_reader_pending(forecast->reader);
	EarlyPage  *page;

	if (hash_search(forecast->early_pages, &block, HASH_FIND, NULL))
		return;
	block_reader_request(forecast->reader, block);
	if (block_reader_pending(forecast->reader) == pending)
		return;
	page = hash_search(forecast->early_pages, &block, HASH_ENTER, NULL);
	*page = (EarlyPage){block, .was_foretold = position > 0};
	forecast->requests++;
	forecast->in_flight = lappend(forecast->in_flight, page);
	forecast->allowance.unused++;
}

/* The page that is needed now need not wait for room. */
static void
request_pages(Forecast *forecast)
{
	while (
		forecast->offered < forecast->count &&
		(forecast->offered == 0 ||
		 (list_length(forecast->in_flight) < forecast->depth &&
		  (forecast->is_certain || allowance_left(&forecast->allowance) > 0))))
		request_page(forecast, forecast->offered++);
	block_reader_start(forecast->reader);
}

static void
load_oldest(Forecast *forecast, ReadCounters *counters)
{
	EarlyPage *page = linitial(forecast->in_flight);
	uint64	   used = counters->used;
	Buffer	   buffer = block_reader_try_read(forecast->reader, page->block);

	if (buffer != InvalidBuffer)
		ReleaseBuffer(buffer);
	forecast->in_flight = list_delete_first(forecast->in_flight);

	/* It counts as used when the scan comes to it. */
	page->is_loaded = true;
	page->was_read_early = counters->used > used;
	counters->used = used;
}

/* The scan may be busy with loaded pages for long, and the device must not rest. */
static void
replace_arrivals(Forecast *forecast, ReadCounters *counters)
{
	request_pages(forecast);
	while (forecast->in_flight != NIL &&
		   block_reader_is_due(
			   forecast->reader,
			   ((EarlyPage *) linitial(forecast->in_flight))->block))
	{
		load_oldest(forecast, counters);
		request_pages(forecast);
	}
}

/* A page is worth the average, which is low if the kernel had many of them. */
static void
credit_page(PageHints *hints, const EarlyPage *page)
{
	Forecast *forecast = hints->forecast;
	int64 worth_us = read_policy_saved_us(hints->policy) / forecast->requests;

	if (page->was_foretold)
		cpu_budget_note_saving(&forecast->budget, worth_us);
	else
		cpu_budget_note_wait(&forecast->budget, worth_us);
}

/* Waits for the first page of the forecast, and takes it off. */
static void
reach_first_page(PageHints *hints, ReadCounters *counters)
{
	Forecast   *forecast = hints->forecast;
	BlockNumber block = forecast->pages[0].block;
	EarlyPage  *page;

	request_pages(forecast);
	page = hash_search(forecast->early_pages, &block, HASH_FIND, NULL);
	if (page)
	{
		if (!page->is_loaded)
			block_reader_await(forecast->reader, block);
		while (!page->is_loaded)
		{
			load_oldest(forecast, counters);
			request_pages(forecast);
		}
		counters->used += page->was_read_early;
		forecast->allowance.unused--;
		forecast->allowance.used++;
		credit_page(hints, page);
		hash_search(forecast->early_pages, &block, HASH_REMOVE, NULL);
	}
	forecast->offered--;
	forecast->count--;
	memmove(forecast->pages, forecast->pages + 1,
			sizeof(QueuedPage) * forecast->count);
}

static int
pages_passed_silently(const Forecast *forecast, BlockNumber block)
{
	for (int i = 0; i < forecast->offered; i++)
	{
		if (forecast->pages[i].block == block)
			return i;
		if (!forecast->pages[i].is_silent)
			break;
	}
	return 0;
}

/* One that still holds is kept until a new one could go as far. */
static bool
needs_renewal(const Forecast *forecast, BlockNumber block)
{
	return forecast->count == 0 || forecast->pages[0].block != block ||
		   (forecast->count <= forecast->renew_at &&
			comparisons_allowed(forecast) >= forecast->last_cost);
}

static void
look_ahead(PageHints *hints, BlockNumber block)
{
	const SearchHints *search = hints->search;
	Forecast		  *forecast = hints->forecast;
	ReadCounters	  *counters = &search->counters->index;
	uint64			   requested = counters->requested;

	for (int passed = pages_passed_silently(forecast, block); passed > 0;
		 passed--)
		reach_first_page(hints, counters);
	if (needs_renewal(forecast, block))
		renew_forecast(hints);
	reach_first_page(hints, counters);
	replace_arrivals(forecast, counters);

	hints->is_active = forecast->in_flight != NIL;
	if (search->methods && counters->requested > requested)
		search->methods->note_lookahead(search->owner);
}

/* Is the scan about to wait for the device? */
static bool
should_start(PageHints *hints, BlockNumber block)
{
	Relation index = hints->search->scan->indexRelation;

	if (!prefetch_scan_force_lookahead &&
		shared_buffers_find(index, block) != InvalidBuffer)
		return false;
	if (hints->policy == NULL)
		hints->policy = read_policy_create(index);
	read_policy_note_miss(hints->policy);
	return read_policy_looks_ahead(hints->policy);
}

static void
before_page(GistQueueWatch *watch, BlockNumber block)
{
	PageHints	 *hints = (PageHints *) watch;
	MemoryContext caller;

	if (!hints->is_active && !prefetch_scan_force_lookahead &&
		hints->reads_seen == observed_reads())
		return;
	hints->reads_seen = observed_reads();

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(hints));
	if (hints->is_active || should_start(hints, block))
	{
		if (hints->forecast == NULL)
			hints->forecast = create_forecast(hints);
		if (!hints->is_active)
			hints->forecast->count = hints->forecast->offered = 0;
		look_ahead(hints, block);
	}
	MemoryContextSwitchTo(caller);
}

/* What the last scan left unused stays on the account. */
static void
forget_pages(Forecast *forecast)
{
	HASH_SEQ_STATUS position;
	EarlyPage	   *page;

	block_reader_reset(forecast->reader);
	list_free(forecast->in_flight);
	forecast->in_flight = NIL;
	if (hash_get_num_entries(forecast->early_pages) == 0)
		return;
	hash_seq_init(&position, forecast->early_pages);
	while ((page = hash_seq_search(&position)) != NULL)
		hash_search(forecast->early_pages, &page->block, HASH_REMOVE, NULL);
}

static void
begin(SearchHints *search)
{
	PageHints *hints = search->state;

	if (hints == NULL)
	{
		hints = MemoryContextAlloc(GetMemoryChunkContext(search->scan),
								   sizeof(PageHints));
		*hints = (PageHints){.watch.before_page = before_page,
							 .search = search};
		search->state = hints;
	}
	if (hints->forecast)
		forget_pages(hints->forecast);
	hints->is_active = false;
	hints->reads_seen = observed_reads();
	gist_queue_watch(&hints->watch, search->scan);
}

static void
release_pins(SearchHints *search)
{
	PageHints *hints = search->state;

	if (hints->forecast)
		block_reader_release_pins(hints->forecast->reader);
}

static bool
next_is_at_hand(const SearchHints *search)
{
	return gist_queue_starts_with_entry(&((PageHints *) search->state)->watch);
}

const SearchHintOps gist_hint_ops = {begin, release_pins, NULL,
									 next_is_at_hand};

int64
gist_fill_bitmap(BitmapSearch *search, TIDBitmap *bitmap)
{
	SearchHints *hints = search->state;
	int64		 entries;

	if (hints == NULL)
	{
		hints = search->state = palloc_object(SearchHints);
		*hints = (SearchHints){&gist_hint_ops, search->scan, search->counters};
	}
	begin(hints);
	entries = search->scan->indexRelation->rd_indam->amgetbitmap(search->scan,
																 bitmap);
	release_pins(hints);
	return entries;
}
