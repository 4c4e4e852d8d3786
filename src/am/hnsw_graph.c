/*
 * hnsw_graph.c
 *	  The part of an HNSW graph that one search has come across.
 *
 *	known -> requested -> loaded, or bad
 *
 * Each element is read and measured once, however many links lead to it, so no
 * circle of links can make a walk endless.  No pin outlasts a call.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/hsearch.h"

#include "am/hnsw_graph.h"

struct HnswGraph
{
	const HnswReads *reads;
	HnswQuery		*query;
	HnswMeta		 meta;
	HTAB			*vertices;
	List			*arrivals; /* of Vertex, in the order of their requests */
	Allowance		 allowance;
	ItemPointerData *links;
};

/* Returns InvalidBuffer for a block that is bad or does not exist. */
static Buffer
lock_block(HnswGraph *graph, BlockNumber block, bool *was_read_early)
{
	ReadCounters *counters = graph->reads->counters;
	uint64		  used = counters->used;
	Buffer		  buffer = block_reader_try_read(graph->reads->reader, block);

	/* An element counts as used when the search turns out to need it. */
	if (was_read_early)
	{
		*was_read_early = counters->used > used;
		counters->used = used;
	}
	if (buffer != InvalidBuffer)
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
	return buffer;
}

/* Lives in the current memory context.  NULL if the index is not as expected. */
HnswGraph *
hnsw_graph_open(IndexScanDesc scan, const HnswReads *reads)
{
	HnswGraph *graph = palloc_object(HnswGraph);
	HASHCTL	   table = {.keysize = sizeof(ItemPointerData),
						.entrysize = sizeof(Vertex),
						.hcxt = CurrentMemoryContext};
	Buffer	   buffer;
	bool	   is_known;

	*graph = (HnswGraph){reads, hnsw_query_create(scan)};
	if (graph->query == NULL ||
		(buffer = lock_block(graph, HNSW_META_BLOCK, NULL)) == InvalidBuffer)
		return NULL;
	is_known = hnsw_read_meta(BufferGetPage(buffer), &graph->meta);
	UnlockReleaseBuffer(buffer);
	if (!is_known)
		return NULL;

	graph->links = palloc_array(ItemPointerData, hnsw_graph_max_links(graph));
	graph->vertices = hash_create("prefetch_scan HNSW elements",
								  hnsw_graph_max_links(graph), &table,
								  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return graph;
}

int
hnsw_graph_max_links(const HnswGraph *graph)
{
	return 2 * graph->meta.m;
}

static Vertex *
vertex_at(HnswGraph *graph, const ItemPointerData *tid)
{
	bool	found;
	Vertex *vertex = hash_search(graph->vertices, tid, HASH_ENTER, &found);

	if (!found)
		*vertex = (Vertex){*tid, VERTEX_KNOWN};
	return vertex;
}

/* That of an empty index will turn out to be bad. */
Vertex *
hnsw_graph_entry(HnswGraph *graph)
{
	return vertex_at(graph, &graph->meta.entry);
}

static inline BlockNumber
block_of(const ItemPointerData *tid)
{
	return ItemPointerGetBlockNumberNoCheck(tid);
}

/* Waits for their page, if need be.  Returns the number of neighbours. */
int
hnsw_graph_links(HnswGraph *graph, Vertex *vertex, int layer,
				 Vertex **neighbours)
{
	Buffer buffer = lock_block(graph, block_of(&vertex->element.links), NULL);
	int	   count;

	Assert(vertex->state == VERTEX_LOADED);
	if (buffer == InvalidBuffer)
		return 0;
	count = hnsw_read_links(BufferGetPage(buffer), &vertex->element,
							graph->meta.m, layer, graph->links);
	UnlockReleaseBuffer(buffer);
	for (int i = 0; i < count; i++)
		neighbours[i] = vertex_at(graph, &graph->links[i]);
	return count;
}

static void
load_element(HnswGraph *graph, Vertex *vertex)
{
	Buffer buffer = lock_block(graph, block_of(&vertex->tid),
							   &vertex->was_read_early);

	vertex->state = VERTEX_BAD;
	if (buffer == InvalidBuffer)
		return;
	if (hnsw_read_element(BufferGetPage(buffer),
						  ItemPointerGetOffsetNumberNoCheck(&vertex->tid),
						  graph->query, &vertex->element))
		vertex->state = VERTEX_LOADED;
	UnlockReleaseBuffer(buffer);
}

/* Returns whether the block is in shared buffers; if not, the vertex has to wait. */
static bool
request_block(HnswGraph *graph, Vertex *vertex, BlockNumber block)
{
	const HnswReads *reads = graph->reads;

	/* A block for which there is no room is read when its turn comes. */
	if (block_reader_room(reads->reader) > 0 &&
		block_reader_request(reads->reader, block) != InvalidBuffer)
		return true;
	block_reader_start(reads->reader);
	graph->arrivals = lappend(graph->arrivals, vertex);
	return false;
}

/* Loads the element at once if it is in shared buffers. */
void
hnsw_graph_request(HnswGraph *graph, Vertex *vertex)
{
	const HnswReads *reads = graph->reads;

	if (vertex->state != VERTEX_KNOWN)
		return;
	vertex->state = VERTEX_REQUESTED;
	graph->allowance.unused++;
	if (request_block(graph, vertex, block_of(&vertex->tid)))
	{
		if (!reads->is_catching_up)
			patience_note_hits(reads->patience, 1);
		load_element(graph, vertex);
	}
	else
		patience_note_miss(reads->patience,
						   read_policy_hints_per_read(reads->policy));
}

/*
 * Returns whether the links are at hand.  They nearly always share the element's
 * page; if not, hnsw_graph_wait() will return the vertex once more.
 */
bool
hnsw_graph_request_links(HnswGraph *graph, Vertex *vertex)
{
	BlockNumber block = block_of(&vertex->element.links);

	Assert(vertex->state == VERTEX_LOADED);
	if (block == block_of(&vertex->tid) || vertex->links_requested)
		return true;
	vertex->links_requested = true;
	return request_block(graph, vertex, block);
}

/* Waits for the oldest request, of which there has to be one. */
Vertex *
hnsw_graph_wait(HnswGraph *graph)
{
	Vertex *vertex = linitial(graph->arrivals);
	Buffer	buffer;

	CHECK_FOR_INTERRUPTS();
	graph->arrivals = list_delete_first(graph->arrivals);
	if (vertex->state == VERTEX_REQUESTED)
		load_element(graph, vertex);
	else if ((buffer = lock_block(graph, block_of(&vertex->element.links),
								  NULL)) != InvalidBuffer)
		UnlockReleaseBuffer(buffer);
	return vertex;
}

void
hnsw_graph_note_need(HnswGraph *graph, Vertex *vertex)
{
	Assert(vertex->state == VERTEX_LOADED || vertex->state == VERTEX_BAD);
	if (vertex->is_needed)
		return;
	vertex->is_needed = true;
	graph->reads->counters->used += vertex->was_read_early;
	graph->allowance.unused--;
	graph->allowance.used++;
}

/* Is there room on the device, and on the account, for one more set of neighbours? */
bool
hnsw_graph_may_guess(const HnswGraph *graph)
{
	return list_length(graph->arrivals) < graph->reads->depth &&
		   allowance_left(&graph->allowance) >= hnsw_graph_max_links(graph);
}

/* Do enough of the elements come from the device? */
bool
hnsw_graph_pays(const HnswGraph *graph)
{
	ReadMode mode = read_policy_mode(graph->reads->policy);

	return mode == READ_FORCED ||
		   (mode != READ_ON_DEMAND && patience_remains(graph->reads->patience));
}
