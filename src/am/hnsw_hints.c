/*
 * hnsw_hints.c
 *	  Decides when a walk runs ahead of an HNSW scan.
 *
 * pgvector searches in batches: one call reads the pages for many entries.  Just
 * before such a call, the walk goes through the same batch.  It is never more
 * than that one batch ahead.  We know nothing of the scan's private state; a call
 * that touched any buffer has searched.
 *
 * A walk takes about as much CPU time as the search, so it starts only if misses
 * are expected, and ends when they do not come.  One that starts late has to go
 * through the earlier batches first.  That saves nothing, so it starts only when
 * the search has waited long enough for it to be a small loss at worst.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "executor/instrument.h"
#include "utils/memutils.h"

#include "am/hnsw_hints.h"
#include "am/hnsw_walk.h"
#include "reader/observe.h"

#define HIT_COST_NS (HINT_COST_US * NS_PER_US)

typedef struct WalkHints
{
	HnswReads	  reads;  /* its reader is NULL until the first walk */
	MemoryContext memory; /* likewise */
	HnswWalk	 *walk;

	/* Of the present scan. */
	bool	  is_wanted;
	bool	  has_ended; /* no further walk could help */
	int		  batches_walked;
	int		  batches_searched;
	int		  entries_expected; /* from the latest batch that was walked */
	int		  entries_returned; /* from the latest that was searched */
	int64	  search_hits;		/* in all batches; a miss has paid its way */
	CpuBudget budget;			/* for catching up */
} WalkHints;

/*
 * A single search cannot tell whether its first hits will be followed by misses,
 * since the upper layers are cached long before the lowest.  So searches inherit
 * the patience of the backend's earlier ones.  Negative until the first.
 */
static Patience patience = {-1};

static void
drop_walk(WalkHints *hints)
{
	if (hints->memory)
	{
		block_reader_reset(hints->reads.reader);
		MemoryContextReset(hints->memory);
	}
	hints->walk = NULL;
	hints->batches_walked = hints->entries_expected = 0;
	hints->is_wanted = false;
}

static void
create_reader(WalkHints *hints, Relation index)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(hints));

	hints->reads.depth = read_depth(index);
	hints->reads.reader = block_reader_create(index, hints->reads.policy,
											  LIMITED_BY_CALLER,
											  hints->reads.counters);
	block_reader_limit_sweeps(hints->reads.reader, 0);
	hints->memory = AllocSetContextCreate(CurrentMemoryContext,
										  "prefetch_scan HNSW walk",
										  ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(caller);
}

static BatchOutcome
walk_batch(WalkHints *hints, IndexScanDesc scan)
{
	if (hints->walk == NULL)
	{
		HnswGraph *graph = hnsw_graph_open(scan, &hints->reads);

		if (graph == NULL)
			return BATCH_IS_LAST;
		hints->walk = hnsw_walk_create(graph);

		/* Even with no patience, it finds out if the whole index was evicted. */
		patience.hits_left = Max(patience.hits_left, SAMPLE_SIZE);
	}
	hints->reads.is_catching_up = hints->batches_walked <
								  hints->batches_searched;
	hints->batches_walked++;
	return hnsw_walk_batch(hints->walk, &hints->entries_expected);
}

/* A walk that starts late first catches up with the batches that it missed. */
static bool
batch_is_due(const WalkHints *hints)
{
	return hints->is_wanted &&
		   (hints->batches_walked < hints->batches_searched ||
			(hints->batches_walked == hints->batches_searched &&
			 (hints->batches_searched == 0 ||
			  hints->entries_returned >= hints->entries_expected)));
}

static void
walk_ahead(SearchHints *search)
{
	WalkHints	 *hints = search->state;
	uint64		  requested = search->counters->index.requested;
	BatchOutcome  outcome = BATCH_WALKED;
	MemoryContext caller;

	if (hints->memory == NULL)
		create_reader(hints, search->scan->indexRelation);
	caller = MemoryContextSwitchTo(hints->memory);
	while (outcome == BATCH_WALKED && batch_is_due(hints))
		outcome = walk_batch(hints, search->scan);
	MemoryContextSwitchTo(caller);

	hints->has_ended = outcome == BATCH_IS_LAST;
	if (outcome != BATCH_WALKED)
		drop_walk(hints);
	if (search->counters->index.requested > requested)
		search->methods->note_lookahead(search->owner);
}

/* The search has had to read what no walk had. */
static void
note_misses(WalkHints *hints, int64 misses)
{
	ReadPolicy *policy = hints->reads.policy;

	for (int i = 0; i < Min(misses, PATIENCE_MISSES); i++)
	{
		read_policy_note_miss(policy);
		if (read_policy_looks_ahead(policy))
			patience_note_miss(&patience, read_policy_hints_per_read(policy));
	}
	if (hints->has_ended || !read_policy_looks_ahead(policy) ||
		!hnsw_scans_iterate())
		return;

	cpu_budget_note_wait(&hints->budget,
						 misses * read_policy_latency_us(policy));
	if (cpu_budget_steps(&hints->budget, HIT_COST_NS) >= hints->search_hits)
	{
		cpu_budget_spend(&hints->budget, hints->search_hits, HIT_COST_NS);
		hints->is_wanted = true;
	}
}

static ItemPointer
next_tid(SearchHints *search, ScanDirection direction)
{
	WalkHints  *hints = search->state;
	int64		pages;
	int64		misses;
	ItemPointer tid;

	if (batch_is_due(hints))
		walk_ahead(search);

	pages = pages_touched();
	misses = observed_reads();
	tid = index_getnext_tid(search->scan, direction);
	misses = observed_reads() - misses;

	if (pages_touched() > pages)
	{
		hints->batches_searched++;
		hints->search_hits += Max(pages_touched() - pages - misses, 0);
		hints->entries_returned = 0;
	}
	hints->entries_returned++;
	if (misses > 0 && !hints->is_wanted)
		note_misses(hints, misses);
	return tid;
}

/* Without a walk we cannot tell, but then the index is taken to be cached. */
static bool
next_is_at_hand(const SearchHints *search)
{
	return !batch_is_due(search->state);
}

static void
begin(SearchHints *search)
{
	Relation   index = search->scan->indexRelation;
	WalkHints *hints = search->state;

	if (hints == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(search->scan));

		hints = search->state = palloc0_object(WalkHints);
		hints->reads.policy = read_policy_create(index);
		hints->reads.counters = &search->counters->index;
		hints->reads.patience = &patience;
		MemoryContextSwitchTo(caller);
	}
	if (patience.hits_left < 0)
		patience.hits_left = read_policy_hints_per_read(hints->reads.policy);

	drop_walk(hints);
	hints->has_ended = false;
	hints->batches_searched = 0;
	hints->search_hits = 0;
	hints->budget = (CpuBudget){0};
	hints->is_wanted = read_policy_expect_misses(hints->reads.policy, index);
}

static void
release_pins(SearchHints *search)
{
	WalkHints *hints = search->state;

	if (hints->reads.reader)
		block_reader_release_pins(hints->reads.reader);
}

const SearchHintOps hnsw_hint_ops = {begin, release_pins, next_tid,
									 next_is_at_hand};
