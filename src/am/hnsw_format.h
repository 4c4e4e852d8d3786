/*
 * hnsw_format.h
 *	  All that we know of pgvector's HNSW pages and values.
 *
 * The page functions return false for anything that they do not recognise.
 */
#ifndef PREFETCH_SCAN_HNSW_FORMAT_H
#define PREFETCH_SCAN_HNSW_FORMAT_H

#include "access/genam.h"
#include "storage/bufpage.h"

#define HNSW_META_BLOCK 0

/* Measures distances from the value that a scan is ordered by. */
typedef struct HnswQuery HnswQuery;

typedef struct HnswMeta
{
	int m; /* links of an element in a layer; the lowest has twice that */
	ItemPointerData entry;
} HnswMeta;

typedef struct HnswElement
{
	double			distance;
	ItemPointerData links; /* the address of its neighbour tuple */
	uint8			top_layer;
	uint8			version;
	uint8			entries; /* table rows that have this value */
} HnswElement;

extern HnswQuery *hnsw_query_create(IndexScanDesc scan);

extern bool hnsw_read_meta(Page page, HnswMeta *meta);
extern bool hnsw_read_element(Page page, OffsetNumber offset, HnswQuery *query,
							  HnswElement *element);
extern int	hnsw_read_links(Page page, const HnswElement *element, int m,
							int layer, ItemPointerData *links);

#endif
