/*
 * hnsw_graph.h
 *	  The part of an HNSW graph that one search has come across.
 */
#ifndef PREFETCH_SCAN_HNSW_GRAPH_H
#define PREFETCH_SCAN_HNSW_GRAPH_H

#include "lib/pairingheap.h"

#include "am/hnsw_format.h"
#include "reader/block_reader.h"
#include "reader/distance.h"

typedef struct HnswGraph HnswGraph;

/* What the graphs of a scan share.  It outlives them. */
typedef struct HnswReads
{
	BlockReader	 *reader;
	ReadPolicy	 *policy;
	ReadCounters *counters;
	int			  depth;
	Patience	 *patience; /* for elements that are in shared buffers */
	bool is_catching_up;	/* with the search; those hits have been paid for */
} HnswReads;

typedef enum VertexState
{
	VERTEX_KNOWN,
	VERTEX_REQUESTED,
	VERTEX_LOADED,
	VERTEX_BAD,
} VertexState;

typedef struct Vertex
{
	ItemPointerData tid;
	uint8			state;
	bool			is_needed; /* the real search is going to read it */
	HnswElement		element;   /* once loaded */

	/* For the search's use; zero at first. */
	int				 seen_in_round;
	int				 offered_in_round;
	int				 expanded_in_round;
	pairingheap_node as_candidate;
	pairingheap_node as_result;
	pairingheap_node as_guess;

	/* For hnsw_graph.c alone. */
	bool was_read_early;
	bool links_requested;
} Vertex;

extern HnswGraph *hnsw_graph_open(IndexScanDesc scan, const HnswReads *reads);
extern Vertex	 *hnsw_graph_entry(HnswGraph *graph);
extern int		  hnsw_graph_max_links(const HnswGraph *graph);
extern int		  hnsw_graph_links(HnswGraph *graph, Vertex *vertex, int layer,
								   Vertex **neighbours);

extern void	   hnsw_graph_request(HnswGraph *graph, Vertex *vertex);
extern bool	   hnsw_graph_request_links(HnswGraph *graph, Vertex *vertex);
extern Vertex *hnsw_graph_wait(HnswGraph *graph);
extern void	   hnsw_graph_note_need(HnswGraph *graph, Vertex *vertex);

extern bool hnsw_graph_may_guess(const HnswGraph *graph);
extern bool hnsw_graph_pays(const HnswGraph *graph);

#endif
