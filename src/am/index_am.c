/*
 * index_am.c
 *	  The table of index access methods that look-ahead knows.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "utils/rel.h"

#include "am/btree_bitmap.h"
#include "am/btree_probe.h"
#include "am/gist_page_hints.h"
#include "am/gist_probe.h"
#include "am/hnsw_hints.h"
#include "am/index_am.h"
#include "am/pgvector.h"
#include "core/btree_scan.h"
#include "core/gist_scan.h"
#include "core/hash_scan.h"

static const IndexAm btree_am = {
	.can_go_backward = true,
	.can_mark_position = true,
	.has_btree_strategies = true,
	.never_rechecks = true,
	.takes_predicate_locks = true,
	.peek = btree_peek,
	.fill_bitmap = btree_fill_bitmap,
	.leaves = &btree_leaf_ops,
	.probe = &btree_probe_ops,
};

static const IndexAm hash_am = {
	.can_go_backward = true,
	.takes_predicate_locks = true,
	.peek = hash_peek,
};

static const IndexAm gist_am = {
	.reports_distances = true,
	.takes_predicate_locks = true,
	.peek = gist_peek,
	.fill_bitmap = gist_fill_bitmap,
	.probe = &gist_probe_ops,
	.search_hints = &gist_hint_ops,
};

static const IndexAm spgist_am = {
	.reports_distances = true,
};

static const IndexAm ivfflat_am = {
	.reports_distances = false,
};

static const IndexAm hnsw_am = {
	.reports_distances = false,
	.search_hints = &hnsw_hint_ops,
};

static const IndexAm *
pgvector_am_of(Relation index)
{
	const IndexAm *am = NULL;
	char		  *symbol = pgvector_symbol(index->rd_amhandler);

	if (symbol == NULL)
		return NULL;
	if (strcmp(symbol, "ivfflathandler") == 0)
		am = &ivfflat_am;
	else if (strcmp(symbol, "hnswhandler") == 0)
		am = &hnsw_am;
	pfree(symbol);
	return am;
}

const IndexAm *
index_am_of(Relation index)
{
	switch (index->rd_rel->relam)
	{
		case BTREE_AM_OID:
			return &btree_am;
		case HASH_AM_OID:
			return &hash_am;
		case GIST_AM_OID:
			return &gist_am;
		case SPGIST_AM_OID:
			return &spgist_am;
		case GIN_AM_OID:
		case BRIN_AM_OID:
			return NULL;
		default:
			return pgvector_am_of(index);
	}
}
