/*
 * digest.h
 *	  A fingerprint of a query's result, taken without keeping its rows.
 */
#ifndef PREFETCH_SCAN_DIGEST_H
#define PREFETCH_SCAN_DIGEST_H

#include "nodes/parsenodes.h"
#include "tcop/dest.h"

typedef struct Digest
{
	uint64 rows;
	uint64 contents; /* of all rows, whatever their order */
	uint64 order;	 /* of the sequence of ORDER BY keys */
} Digest;

/* Make the query return its ORDER BY keys too.  Call this before planning. */
extern void digest_expose_sort_keys(Query *query);

/* A destination for the query's rows that fills in *digest. */
extern DestReceiver *digest_receiver(const Query *query, Digest *digest);

extern bool digests_equal(const Digest *a, const Digest *b);

#endif
