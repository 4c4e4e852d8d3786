/*
 * hnsw_format.c
 *	  All that we know of pgvector's HNSW pages and values.
 *
 * This is version 1 of the format, which pgvector has written since 0.5.0.
 *
 * Only pgvector's own distance functions are called, and only with two values
 * that have the same number of dimensions and lie wholly within their tuples.
 * They have no other way to fail.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "utils/rel.h"

#include "am/hnsw_format.h"
#include "am/index_page.h"
#include "am/pgvector.h"

#define KNOWN_MAGIC 0xA953A953
#define KNOWN_VERSION 1
#define KNOWN_PAGE_ID 0xFF90
#define DISTANCE_PROC 1
#define MAX_M 100
#define ELEMENT_ROWS 10

enum
{
	ELEMENT_TUPLE = 1,
	NEIGHBOUR_TUPLE = 2,
};

typedef struct SpecialSpace
{
	BlockNumber next_block;
	uint16		unused;
	uint16		page_id;
} SpecialSpace;

typedef struct MetaPage
{
	uint32		 magic;
	uint32		 version;
	uint32		 dimensions;
	uint16		 m;
	uint16		 ef_construction;
	BlockNumber	 entry_block;
	OffsetNumber entry_offset;
} MetaPage;

/* What follows the length word differs by type. */
typedef struct ValueHeader
{
	int32 length_word;
	union
	{
		int16 dense_dimensions;
		int32 dimensions;
	};
} ValueHeader;

typedef struct SparseHeader
{
	ValueHeader common;
	int32		non_zero;
	int32		unused;
} SparseHeader;

typedef struct ElementTuple
{
	uint8			type;
	uint8			top_layer;
	uint8			is_deleted;
	uint8			version;
	ItemPointerData rows[ELEMENT_ROWS];
	ItemPointerData links;
	uint16			unused;
	ValueHeader		value;
} ElementTuple;

/* The top layer's links come first. */
typedef struct NeighbourTuple
{
	uint8			type;
	uint8			version;
	uint16			count;
	ItemPointerData links[FLEXIBLE_ARRAY_MEMBER];
} NeighbourTuple;

typedef enum ValueType
{
	VECTOR,
	HALFVEC,
	SPARSEVEC,
	BIT_STRING,
} ValueType;

static const struct
{
	const char *symbol;
	ValueType	type;
} known_distances[] = {
	{"vector_l2_squared_distance", VECTOR},
	{"vector_negative_inner_product", VECTOR},
	{"l1_distance", VECTOR},
	{"halfvec_l2_squared_distance", HALFVEC},
	{"halfvec_negative_inner_product", HALFVEC},
	{"halfvec_l1_distance", HALFVEC},
	{"sparsevec_l2_squared_distance", SPARSEVEC},
	{"sparsevec_negative_inner_product", SPARSEVEC},
	{"sparsevec_l1_distance", SPARSEVEC},
	{"hamming_distance", BIT_STRING},
	{"jaccard_distance", BIT_STRING},
};

struct HnswQuery
{
	FmgrInfo *distance;
	ValueType type;
	Datum	  value;
	int		  dimensions;
};

/* Returns 0 unless the value is well formed and takes no more than that room. */
static int
dimensions_of(const ValueHeader *value, ValueType type, Size room)
{
	int64 dimensions;
	int64 size = sizeof(ValueHeader);

	if (!VARATT_IS_4B_U(value) || VARSIZE(value) > room ||
		VARSIZE(value) < (type == SPARSEVEC ? sizeof(SparseHeader) : size))
		return 0;
	dimensions = type == VECTOR || type == HALFVEC ? value->dense_dimensions :
													 value->dimensions;
	switch (type)
	{
		case VECTOR:
			size += dimensions * (int64) sizeof(float4);
			break;
		case HALFVEC:
			size += dimensions * (int64) sizeof(uint16);
			break;
		case SPARSEVEC:
			size = (int64) sizeof(SparseHeader) +
				   ((const SparseHeader *) value)->non_zero *
					   (int64) (sizeof(int32) + sizeof(float4));
			break;
		case BIT_STRING:
			size += (dimensions + BITS_PER_BYTE - 1) / BITS_PER_BYTE;
			break;
	}
	return dimensions > 0 && size == VARSIZE(value) ? (int) dimensions : 0;
}

static bool
find_value_type(Oid distance, ValueType *type)
{
	const char *symbol = pgvector_symbol(distance);

	for (int i = 0; symbol && i < (int) lengthof(known_distances); i++)
	{
		*type = known_distances[i].type;
		if (strcmp(symbol, known_distances[i].symbol) == 0)
			return true;
	}
	return false;
}

/*
 * Returns NULL if distances cannot be measured safely.  For cosine distance
 * pgvector scales the value to unit length, which changes no order.
 */
HnswQuery *
hnsw_query_create(IndexScanDesc scan)
{
	Relation	 index = scan->indexRelation;
	HnswQuery	*query = palloc_object(HnswQuery);
	ValueHeader *value;

	if (scan->numberOfOrderBys < 1 ||
		(scan->orderByData->sk_flags & SK_ISNULL) ||
		!find_value_type(index_getprocid(index, 1, DISTANCE_PROC),
						 &query->type))
		return NULL;
	value = (ValueHeader *) PG_DETOAST_DATUM(scan->orderByData->sk_argument);
	query->distance = index_getprocinfo(index, 1, DISTANCE_PROC);
	query->value = PointerGetDatum(value);
	query->dimensions = dimensions_of(value, query->type, VARSIZE(value));
	return query->dimensions > 0 ? query : NULL;
}

static bool
is_hnsw_page(Page page)
{
	const SpecialSpace *special = index_page_special(page,
													 sizeof(SpecialSpace));

	return special && special->page_id == KNOWN_PAGE_ID;
}

bool
hnsw_read_meta(Page page, HnswMeta *meta)
{
	const MetaPage *stored = (const MetaPage *) PageGetContents(page);

	if (!is_hnsw_page(page) || stored->magic != KNOWN_MAGIC ||
		stored->version != KNOWN_VERSION || stored->m < 1 || stored->m > MAX_M)
		return false;
	meta->m = stored->m;
	ItemPointerSet(&meta->entry, stored->entry_block, stored->entry_offset);
	return true;
}

bool
hnsw_read_element(Page page, OffsetNumber offset, HnswQuery *query,
				  HnswElement *element)
{
	const ElementTuple *tuple;
	Size				size;

	if (!is_hnsw_page(page))
		return false;
	tuple = index_page_item(page, offset, sizeof(ElementTuple), &size);
	if (tuple == NULL || tuple->type != ELEMENT_TUPLE || tuple->is_deleted ||
		dimensions_of(&tuple->value, query->type,
					  size - offsetof(ElementTuple, value)) !=
			query->dimensions)
		return false;

	*element = (HnswElement){.links = tuple->links,
							 .top_layer = tuple->top_layer,
							 .version = tuple->version};
	while (element->entries < ELEMENT_ROWS &&
		   ItemPointerIsValid(&tuple->rows[element->entries]))
		element->entries++;
	element->distance =
		DatumGetFloat8(FunctionCall2(query->distance, query->value,
									 PointerGetDatum(&tuple->value)));
	return true;
}

/* Stores up to 2 * m links, and returns their number; 0 for an unexpected tuple. */
int
hnsw_read_links(Page page, const HnswElement *element, int m, int layer,
				ItemPointerData *links)
{
	int					   slots = (element->top_layer + 2) * m;
	int					   count = 0;
	const NeighbourTuple  *tuple;
	const ItemPointerData *first;
	Size				   size;

	if (!is_hnsw_page(page) || layer > element->top_layer)
		return 0;
	tuple = index_page_item(page,
							ItemPointerGetOffsetNumberNoCheck(&element->links),
							offsetof(NeighbourTuple, links) +
								slots * sizeof(ItemPointerData),
							&size);
	if (tuple == NULL || tuple->type != NEIGHBOUR_TUPLE ||
		tuple->version != element->version || tuple->count != slots)
		return 0;

	first = tuple->links + (element->top_layer - layer) * m;
	while (count < (layer == 0 ? 2 * m : m) &&
		   ItemPointerIsValid(first + count))
		count++;
	memcpy(links, first, count * sizeof(ItemPointerData));
	return count;
}
