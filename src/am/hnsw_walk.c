/*
 * hnsw_walk.c
 *	  Goes through an HNSW search before pgvector does, with many reads in flight.
 *
 * The search is Malkov and Yashunin's.  In each layer it expands the nearest
 * candidate, and keeps the nearest "ef" elements as results, until no candidate
 * can improve on them.  An iterative scan goes on in batches, each starting from
 * the nearest elements that were rejected.  A "round" is one layer or one batch.
 *
 * The walk takes every decision in the order in which the real search will, and
 * so leaves nothing for it to read.  The neighbours of a candidate are read
 * together.  While the last of them are awaited, it guesses which element will be
 * expanded next and requests those neighbours too.  A guess decides nothing.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/fd.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "am/hnsw_walk.h"
#include "reader/observe.h"

struct HnswWalk
{
	HnswGraph	 *graph;
	MemoryContext memory;
	Vertex		**neighbours;
	Vertex		**guessed_neighbours;

	/* pgvector's settings. */
	int	   ef_search;
	bool   iterates;
	bool   drops_late_results; /* strict_order */
	int64  max_visits;
	double max_memory;

	int			 round; /* batches share one, since nothing is seen twice */
	int			 layer;
	int			 ef;
	pairingheap *candidates; /* nearest first */
	pairingheap *results;	 /* furthest first */
	int			 result_count;
	pairingheap *rejected; /* nearest first */
	pairingheap *guesses;  /* loaded and not expanded; nearest first */
	int64		 visits;
	double		 furthest_returned;
	int64		 reads_before_batch;
};

#define VERTEX_OF(member, node) pairingheap_container(Vertex, member, node)

/* The argument is the offset of the heap's node in a Vertex. */
static int
nearer(const pairingheap_node *a, const pairingheap_node *b, void *offset)
{
	double left = ((const Vertex *) ((const char *) a - (size_t) offset))
					  ->element.distance;
	double right = ((const Vertex *) ((const char *) b - (size_t) offset))
					   ->element.distance;

	return (left < right) - (left > right);
}

static int
further(const pairingheap_node *a, const pairingheap_node *b, void *offset)
{
	return nearer(b, a, offset);
}

#define NEW_HEAP(first, member) \
	pairingheap_allocate(first, (void *) offsetof(Vertex, member))

/* Versions before 0.8 lack all but hnsw.ef_search. */
static double
numeric_setting(const char *name)
{
	const char *value = GetConfigOption(name, true, false);

	return value ? strtod(value, NULL) : 0;
}

static bool
iteration_is(const char *order)
{
	const char *value = GetConfigOption("hnsw.iterative_scan", true, false);

	return value && strcmp(value, order) == 0;
}

bool
hnsw_scans_iterate(void)
{
	return iteration_is("relaxed_order") || iteration_is("strict_order");
}

/* The current memory context has to be the walk's and the graph's alone. */
HnswWalk *
hnsw_walk_create(HnswGraph *graph)
{
	HnswWalk *walk = palloc_object(HnswWalk);
	int		  links = hnsw_graph_max_links(graph);

	*walk = (HnswWalk){
		.graph = graph,
		.memory = CurrentMemoryContext,
		.neighbours = palloc_array(Vertex *, links),
		.guessed_neighbours = palloc_array(Vertex *, links),
		.ef_search = (int) Max(numeric_setting("hnsw.ef_search"), 1),
		.iterates = hnsw_scans_iterate(),
		.drops_late_results = iteration_is("strict_order"),
		.max_visits = (int64) numeric_setting("hnsw.max_scan_tuples"),
		.max_memory = 1024.0 * work_mem *
					  numeric_setting("hnsw.scan_mem_multiplier"),
		.candidates = NEW_HEAP(nearer, as_candidate),
		.results = NEW_HEAP(further, as_result),
		.rejected = NEW_HEAP(nearer, as_result),
		.guesses = NEW_HEAP(nearer, as_guess),
		.furthest_returned = -get_float8_infinity(),
	};
	return walk;
}

static double
furthest_result(const HnswWalk *walk)
{
	return VERTEX_OF(as_result, pairingheap_first(walk->results))
		->element.distance;
}

static bool
would_be_result(const HnswWalk *walk, const Vertex *vertex)
{
	return walk->result_count < walk->ef ||
		   vertex->element.distance < furthest_result(walk);
}

static void
offer_as_guess(HnswWalk *walk, Vertex *vertex)
{
	if (vertex->state != VERTEX_LOADED ||
		vertex->offered_in_round == walk->round ||
		vertex->element.top_layer < walk->layer)
		return;
	vertex->offered_in_round = walk->round;
	pairingheap_add(walk->guesses, &vertex->as_guess);
}

static int
request_neighbours(HnswWalk *walk, Vertex *vertex, Vertex **neighbours)
{
	int count = hnsw_graph_links(walk->graph, vertex, walk->layer, neighbours);

	vertex->expanded_in_round = walk->round;
	for (int i = 0; i < count; i++)
	{
		hnsw_graph_request(walk->graph, neighbours[i]);
		offer_as_guess(walk, neighbours[i]);
	}
	return count;
}

static void
make_guesses(HnswWalk *walk)
{
	while (!pairingheap_is_empty(walk->guesses) &&
		   hnsw_graph_may_guess(walk->graph) && hnsw_graph_pays(walk->graph))
	{
		Vertex *vertex = VERTEX_OF(as_guess, pairingheap_first(walk->guesses));
		bool	is_expanded = vertex->expanded_in_round == walk->round;

		if (!is_expanded && !would_be_result(walk, vertex))
			return;
		pairingheap_remove_first(walk->guesses);
		if (is_expanded)
			continue;
		if (hnsw_graph_request_links(walk->graph, vertex))
			request_neighbours(walk, vertex, walk->guessed_neighbours);
		else
			vertex->offered_in_round = 0;
	}
}

/* Returns whether the element is sound. */
static bool
await_element(HnswWalk *walk, Vertex *vertex)
{
	Assert(vertex->state != VERTEX_KNOWN);
	while (vertex->state == VERTEX_REQUESTED)
	{
		make_guesses(walk);
		offer_as_guess(walk, hnsw_graph_wait(walk->graph));
	}
	hnsw_graph_note_need(walk->graph, vertex);
	return vertex->state == VERTEX_LOADED;
}

static void
reject(HnswWalk *walk, pairingheap_node *as_result)
{
	if (walk->layer == 0 && walk->iterates)
		pairingheap_add(walk->rejected, as_result);
}

static void
accept_as_result(HnswWalk *walk, Vertex *vertex)
{
	pairingheap_add(walk->candidates, &vertex->as_candidate);
	pairingheap_add(walk->results, &vertex->as_result);
	if (walk->result_count < walk->ef)
		walk->result_count++;
	else
		reject(walk, pairingheap_remove_first(walk->results));
}

static void
expand(HnswWalk *walk, Vertex *candidate)
{
	int count = request_neighbours(walk, candidate, walk->neighbours);

	for (int i = 0; i < count; i++)
	{
		Vertex *vertex = walk->neighbours[i];

		if (vertex->seen_in_round == walk->round)
			continue;
		vertex->seen_in_round = walk->round;
		walk->visits += walk->layer == 0;
		if (!await_element(walk, vertex))
			continue;
		if (!would_be_result(walk, vertex))
			reject(walk, &vertex->as_result);
		else if (vertex->element.top_layer >= walk->layer)
			accept_as_result(walk, vertex);
	}
}

/*
 * The real search starts only after the walk, at the page that was loaded first.
 * If the last pages had pushed out the first, it would read them all again.
 */
static bool
batch_fills_memory(const HnswWalk *walk)
{
	int cache_pages = io_direct_flags & IO_DIRECT_DATA ?
						  NBuffers :
						  Max(NBuffers, effective_cache_size);

	return observed_reads() - walk->reads_before_batch >= cache_pages / 2;
}

/* Returns false if it gave up, for want of misses or of memory. */
static bool
search_layer(HnswWalk *walk)
{
	while (!pairingheap_is_empty(walk->candidates))
	{
		Vertex *nearest = VERTEX_OF(as_candidate,
									pairingheap_remove_first(walk->candidates));

		CHECK_FOR_INTERRUPTS();
		if (nearest->element.distance > furthest_result(walk))
			break;
		if (!hnsw_graph_pays(walk->graph) || batch_fills_memory(walk))
			return false;
		expand(walk, nearest);
	}
	pairingheap_reset(walk->candidates);
	return true;
}

static Vertex *
remove_furthest_result(HnswWalk *walk)
{
	walk->result_count--;
	return VERTEX_OF(as_result, pairingheap_remove_first(walk->results));
}

/* Goes down through the layers, each starting from the result of the one above. */
static bool
search_from(HnswWalk *walk, Vertex *start)
{
	for (walk->layer = start->element.top_layer;; walk->layer--)
	{
		walk->ef = walk->layer == 0 ? walk->ef_search : 1;
		start->seen_in_round = ++walk->round;
		pairingheap_reset(walk->guesses);
		accept_as_result(walk, start);
		if (!search_layer(walk))
			return false;
		if (walk->layer == 0)
			return true;
		start = remove_furthest_result(walk);
	}
}

static bool
resume_search(HnswWalk *walk)
{
	while (walk->result_count < walk->ef &&
		   !pairingheap_is_empty(walk->rejected))
		accept_as_result(walk, VERTEX_OF(as_result, pairingheap_remove_first(
														walk->rejected)));
	return search_layer(walk);
}

/* Empties the results.  Returns how many entries the scan will get from them. */
static int
count_entries(HnswWalk *walk)
{
	double least = walk->furthest_returned;
	int	   entries = 0;

	while (walk->result_count > 0)
	{
		const HnswElement *result = &remove_furthest_result(walk)->element;

		if (result->entries == 0 ||
			(walk->drops_late_results && result->distance < least))
			continue;
		entries += result->entries;
		walk->furthest_returned = Max(walk->furthest_returned,
									  result->distance);
	}
	return entries;
}

/* The size of our blocks doubles, so their total would end the walk long before pgvector. */
static bool
may_resume(const HnswWalk *walk)
{
	MemoryContextCounters memory;

	MemoryContextMemConsumed(walk->memory, &memory);
	return !pairingheap_is_empty(walk->rejected) &&
		   walk->visits + 1 < walk->max_visits &&
		   memory.totalspace - memory.freespace < walk->max_memory;
}

/* Reads all that the real search will before it next returns an entry. */
BatchOutcome
hnsw_walk_batch(HnswWalk *walk, int *entries)
{
	Vertex *entry = hnsw_graph_entry(walk->graph);

	Assert(CurrentMemoryContext == walk->memory);
	*entries = 0;
	walk->reads_before_batch = observed_reads();
	hnsw_graph_request(walk->graph, entry);
	if (!await_element(walk, entry))
		return BATCH_IS_LAST;
	do
	{
		if (!(walk->round == 0 ? search_from(walk, entry) :
								 resume_search(walk)))
			return batch_fills_memory(walk) ? BATCH_IS_LAST : BATCH_WAS_CACHED;
		*entries = count_entries(walk);
		if (!may_resume(walk))
			return BATCH_IS_LAST;
	} while (*entries == 0);
	return BATCH_WALKED;
}
