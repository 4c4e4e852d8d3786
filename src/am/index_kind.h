/*
 * index_kind.h
 *	  The index access methods that are known to be safe for look-ahead.
 */
#ifndef PREFETCH_SCAN_INDEX_KIND_H
#define PREFETCH_SCAN_INDEX_KIND_H

typedef enum IndexKind
{
	INDEX_KIND_UNKNOWN,
	INDEX_KIND_BTREE,
	INDEX_KIND_HASH,
	INDEX_KIND_GIST,
	INDEX_KIND_SPGIST,
	INDEX_KIND_PGVECTOR,
} IndexKind;

#endif
