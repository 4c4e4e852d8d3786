/*
 * search_hints.h
 *	  Reads an index's own pages ahead of a running scan's search.
 */
#ifndef PREFETCH_SCAN_SEARCH_HINTS_H
#define PREFETCH_SCAN_SEARCH_HINTS_H

#include "access/genam.h"

#include "counters.h"

/* The counts are of rows still to come; PG_INT64_MAX stands for all. */
typedef struct SearchOwner
{
	int64 (*rows_wanted)(void *owner);
	int64 (*rows_certain)(void *owner);
	void (*note_lookahead)(void *owner);
} SearchOwner;

/* One scan, with all of its rescans. */
typedef struct SearchHints
{
	const struct SearchHintOps *ops; /* NULL if there are to be none */
	IndexScanDesc				scan;
	Counters				   *counters;
	const SearchOwner		   *methods; /* NULL if every entry is needed */
	void					   *owner;
	void					   *state; /* the index kind's; NULL at first */
} SearchHints;

typedef struct SearchHintOps
{
	/* After each index_rescan(), before the first entry is asked for. */
	void (*begin)(SearchHints *hints);

	/* Called only once there is a state. */
	void (*release_pins)(SearchHints *hints);

	/* Calls index_getnext_tid(); NULL if there is nothing else to do. */
	ItemPointer (*next_tid)(SearchHints *hints, ScanDirection direction);

	/*
	 * Will the next entry come without a search?  One for entries that may not be
	 * needed could read any number of pages, and fail on them.
	 */
	bool (*next_is_at_hand)(const SearchHints *hints);
} SearchHintOps;

static inline void
search_hints_begin(SearchHints *hints)
{
	if (hints->ops)
		hints->ops->begin(hints);
}

static inline ItemPointer
search_hints_next_tid(SearchHints *hints, ScanDirection direction)
{
	if (unlikely(hints->ops != NULL) && hints->ops->next_tid)
		return hints->ops->next_tid(hints, direction);
	return index_getnext_tid(hints->scan, direction);
}

static inline void
search_hints_release_pins(SearchHints *hints)
{
	if (hints->state)
		hints->ops->release_pins(hints);
}

#endif
