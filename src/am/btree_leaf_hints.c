/*
 * btree_leaf_hints.c
 *	  Has a B-tree scan's next leaves read before it gets to them.
 *
 * The scan still finds its own way.  Each time that it changes leaf, we compare
 * where it landed with what we expected, and start over if it went elsewhere.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "executor/instrument.h"
#include "utils/memutils.h"

#include "am/btree_downlinks.h"
#include "am/btree_leaf_hints.h"
#include "reader/distance.h"
#include "reader/observe.h"
#include "settings.h"

/* What hinting needs; most scans never get this far. */
typedef struct Forecast
{
	MemoryContext key_context;
	BlockReader	 *leaf_reader;
	ScanRoute	  route;
	Downlinks	  leaves;
	Downlinks	  parents;	/* a scattered list changes parent often */
	Patience	  patience; /* for leaves that turn out to be cached */
	bool may_skip; /* the scan may jump over leaves, as a skip scan does */

	/* A ring of the leaves that the scan should come to: reached <= listed. */
	uint64		reached;
	uint64		listed;
	BlockNumber expected[MAX_PENDING_BLOCKS];
} Forecast;

struct LeafHints
{
	IndexScanDesc scan;
	ReadCounters *counters;
	ReadPolicy	 *policy; /* NULL until the first miss */
	bool		  forced;
	bool		  active;
	uint64		  sibling_steps; /* since the last descent from the root */
	Forecast	 *forecast;
};

LeafHints *
leaf_hints_create(IndexScanDesc scan, ReadCounters *counters)
{
	LeafHints *hints = palloc0_object(LeafHints);

	hints->scan = scan;
	hints->counters = counters;
	hints->forced = prefetch_scan_force_lookahead;
	return hints;
}

static Forecast *
create_forecast(LeafHints *hints)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(hints));
	Forecast	 *forecast = palloc_object(Forecast);
	Relation	  index = hints->scan->indexRelation;

	forecast->key_context = AllocSetContextCreate(CurrentMemoryContext,
												  "prefetch_scan leaf keys",
												  ALLOCSET_SMALL_SIZES);
	forecast->leaf_reader = block_reader_create(index, hints->policy,
												LIMITED_BY_CALLER,
												hints->counters);
	forecast->route.index = index;
	forecast->route.inner_pages = block_reader_create(index, hints->policy,
													  LIMITED_BY_READER,
													  hints->counters);
	MemoryContextSwitchTo(caller);
	return forecast;
}

/* A search key that leads to the leaf that the scan is on. */
static BTScanInsert
key_of_current_leaf(LeafHints *hints)
{
	Relation index = hints->scan->indexRelation;
	Buffer	 buffer = btree_lock_page(hints->forecast->route.inner_pages, index,
									  btree_current_leaf(hints->scan), 0);
	IndexTuple tuple;

	if (buffer == InvalidBuffer)
		return NULL;
	tuple = CopyIndexTuple(
		btree_item(BufferGetPage(buffer),
				   PageGetMaxOffsetNumber(BufferGetPage(buffer))));
	_bt_relbuf(index, buffer);
	return _bt_mkscankey(index, tuple);
}

static void
start_forecast(LeafHints *hints, ScanDirection direction)
{
	Forecast	*forecast = hints->forecast;
	ScanRoute	*route = &forecast->route;
	BTScanInsert after = NULL;
	bool		 descends = btree_will_descend(hints->scan);

	route->direction = direction;
	route->keys = btree_scan_keys(hints->scan);
	btree_range_init(&route->range, route->index, route->keys.keys,
					 route->keys.count, route->keys.list_key);
	if (route->keys.list_key &&
		!btree_range_uses(&route->range, route->keys.list_key))
		route->keys.list_key = NULL;

	/* With arrays that we do not follow, only a steady walk can be foreseen. */
	forecast->may_skip = route->keys.arrays > (route->keys.list_key ? 1 : 0);
	if (forecast->may_skip && (descends || hints->sibling_steps < 2))
		return;
	if (!descends && (after = key_of_current_leaf(hints)) == NULL)
		return;

	downlinks_start(&forecast->leaves, route, 1, after);
	forecast->parents.ended = true;
	if (route->keys.list_key)
		downlinks_start(&forecast->parents, route, 2, after);
	forecast->patience = (Patience){read_policy_hints_per_read(hints->policy)};
	block_reader_take_over(forecast->leaf_reader,
						   btree_current_leaf(hints->scan));
	forecast->reached = forecast->listed = 0;
	hints->active = true;
}

static void
extend_forecast(LeafHints *hints, int64 allowed)
{
	Forecast   *forecast = hints->forecast;
	BlockNumber block;

	block_reader_limit_waste(forecast->leaf_reader,
							 allowed == PG_INT64_MAX && !forecast->may_skip ?
								 LIMITED_BY_CALLER :
								 LIMITED_BY_READER);

	/* A forecast has to come true before it may reach far. */
	allowed = Min(allowed, Min(distance_earned(2 * forecast->reached),
							   MAX_PENDING_BLOCKS));
	while ((int64) (forecast->listed - forecast->reached) < allowed &&
		   block_reader_room(forecast->leaf_reader) > 0 &&
		   patience_remains(&forecast->patience))
	{
		while (
			block_reader_pending(forecast->route.inner_pages) < allowed / 2 &&
			block_reader_room(forecast->route.inner_pages) > 0 &&
			(block = downlinks_next(&forecast->parents)) != InvalidBlockNumber)
			block_reader_request(forecast->route.inner_pages, block);
		block_reader_start(forecast->route.inner_pages);

		block = downlinks_next(&forecast->leaves);
		if (block == InvalidBlockNumber)
			break;
		forecast->expected[forecast->listed++ % MAX_PENDING_BLOCKS] = block;
		if (block_reader_request(forecast->leaf_reader, block) == InvalidBuffer)
			patience_note_miss(&forecast->patience,
							   read_policy_hints_per_read(hints->policy));
		else
			patience_note_hits(&forecast->patience, 1);
	}
	block_reader_limit_sweeps(forecast->leaf_reader,
							  forecast->leaves.ended ? 0 : KERNEL_READAHEAD);
	block_reader_start(forecast->leaf_reader);
}

/*
 * Ticks off the expected leaves up to this one, if it is among them.  Those
 * before it had no match, went to another parallel worker, or were skipped.
 */
static bool
reach_leaf(Forecast *forecast, BlockNumber leaf)
{
	uint64 position = forecast->reached;

	while (position < forecast->listed &&
		   forecast->expected[position % MAX_PENDING_BLOCKS] != leaf)
		position++;
	if (position == forecast->listed)
		return false;
	for (; forecast->reached <= position; forecast->reached++)
		block_reader_retire(
			forecast->leaf_reader,
			forecast->expected[forecast->reached % MAX_PENDING_BLOCKS],
			forecast->reached == position || !forecast->may_skip);
	return true;
}

static void
stop_forecast(LeafHints *hints)
{
	if (hints->forecast)
	{
		block_reader_reset(hints->forecast->leaf_reader);
		block_reader_reset(hints->forecast->route.inner_pages);
	}
	hints->active = false;
}

static void
restart_forecast(LeafHints *hints, ScanDirection direction)
{
	MemoryContext caller;

	if (hints->forecast == NULL)
		hints->forecast = create_forecast(hints);
	MemoryContextReset(hints->forecast->key_context);
	caller = MemoryContextSwitchTo(hints->forecast->key_context);
	start_forecast(hints, direction);
	MemoryContextSwitchTo(caller);
}

static void
note_miss(LeafHints *hints, ScanDirection direction)
{
	if (hints->policy == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(hints));

		hints->policy = read_policy_create(hints->scan->indexRelation);
		MemoryContextSwitchTo(caller);
	}
	read_policy_note_miss(hints->policy);
	if (read_policy_looks_ahead(hints->policy))
		restart_forecast(hints, direction);
}

/* The index scan reads the leaf by itself, so that is where the wait shows. */
static ItemPointer
step_to_expected_leaf(LeafHints *hints, ScanDirection direction)
{
	Forecast   *forecast = hints->forecast;
	BlockNumber leaf =
		forecast->expected[forecast->reached % MAX_PENDING_BLOCKS];
	int64		since_us = clock_us();
	ItemPointer tid;

	block_reader_await(forecast->leaf_reader, leaf);
	tid = index_getnext_tid(hints->scan, direction);
	if (tid != NULL && btree_current_leaf(hints->scan) == leaf)
		block_reader_note_wait(forecast->leaf_reader, leaf, since_us);
	return tid;
}

/*
 * index_getnext_tid(), for a call that leaves the current leaf.  Up to "allowed"
 * leaves past the new one may be read.
 */
ItemPointer
leaf_hints_step(LeafHints *hints, ScanDirection direction, int64 allowed)
{
	Forecast *forecast = hints->forecast;
	bool  first_leaf = btree_current_leaf(hints->scan) == InvalidBlockNumber;
	int64 reads_before = observed_reads();
	ItemPointer tid;

	hints->sibling_steps = btree_will_descend(hints->scan) ?
							   0 :
							   hints->sibling_steps + 1;
	tid = hints->active && forecast->reached < forecast->listed ?
			  step_to_expected_leaf(hints, direction) :
			  index_getnext_tid(hints->scan, direction);
	if (tid == NULL)
	{
		stop_forecast(hints);
		return NULL;
	}

	if (hints->active &&
		(!reach_leaf(forecast, btree_current_leaf(hints->scan)) ||
		 !read_policy_looks_ahead(hints->policy)))
		stop_forecast(hints);

	/* A miss on the way to the first leaf says nothing of the scan's length. */
	if (!hints->active &&
		(hints->forced || (observed_reads() != reads_before && !first_leaf)))
		note_miss(hints, direction);
	if (hints->active)
		extend_forecast(hints, allowed);
	return tid;
}

/*
 * Does each key limit where the scan goes?  It then finds its next entry on the
 * next leaf, or with one descent for each element of a list.
 */
bool
leaf_hints_keys_bound_scan(const LeafHints *hints)
{
	BTreeScanKeys keys = btree_scan_keys(hints->scan);

	for (int i = 0; i < keys.count; i++)
	{
		if (!(keys.keys[i].sk_flags & (SK_BT_REQFWD | SK_BT_REQBKWD)))
			return false;
	}
	return keys.arrays == (keys.list_key ? 1 : 0);
}

bool
leaf_hints_active(const LeafHints *hints)
{
	return hints->active;
}

void
leaf_hints_release_pins(LeafHints *hints)
{
	if (hints->forecast)
	{
		block_reader_release_pins(hints->forecast->leaf_reader);
		block_reader_release_pins(hints->forecast->route.inner_pages);
	}
}

/* Must precede a rescan, which frees the keys that the forecast refers to. */
void
leaf_hints_reset(LeafHints *hints)
{
	stop_forecast(hints);
	hints->sibling_steps = 0;
}
