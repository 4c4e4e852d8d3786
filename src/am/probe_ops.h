/*
 * probe_ops.h
 *	  What a kind of index sees of a probe, and the steps that it supplies.
 */
#ifndef PREFETCH_SCAN_PROBE_OPS_H
#define PREFETCH_SCAN_PROBE_OPS_H

#include "access/itup.h"
#include "access/sdir.h"
#include "access/skey.h"
#include "storage/bufpage.h"
#include "utils/relcache.h"

/* A search, but for the values of its keys.  It has to outlive its targets. */
typedef struct ProbeShape
{
	Relation heap;
	Relation index; /* NULL if rows are only looked up by TID */
	ScanKey	 keys;	/* as for index_rescan(), and never a running scan's own */
	int		 key_count;
	ScanKey	 orderings;
	int		 ordering_count;

	ScanDirection direction;
	bool		  runs_once;  /* so no other search has cached its pages */
	bool		  index_only; /* all-visible table pages are not wanted */
} ProbeShape;

/* One search.  The functions that step it run in its row's memory context. */
typedef struct Probe
{
	const ProbeShape *shape;
	void			 *prepared; /* what prepare() returned */
	void			 *state;	/* for the index kind's own use */
	int				  pages_visited;
	int				  matches_left; /* whose table pages are still wanted */

	/* Those of the keys, then those of the orderings. */
	NullableDatum *arguments;
} Probe;

typedef struct ProbeOps
{
	/* Are all the functions that a search calls on the list in listed.c? */
	bool (*is_listed)(const ProbeShape *shape);

	/* Once for a target, in lasting memory.  NULL means that no probe can help. */
	void *(*prepare)(const ProbeShape *shape);

	/* Names the first pages. */
	void (*begin)(Probe *probe);

	/*
	 * Looks at a page that it named, which is share-locked, and names further
	 * pages or matches.  The page may have changed or be damaged: anything
	 * unexpected just ends the search, and no walk may go on for ever.
	 */
	void (*visit)(Probe *probe, Page page, BlockNumber block, uint32 tag);
} ProbeOps;

/* The tag comes back in visit(); it might be the level that is expected. */
extern void probe_want_page(Probe *probe, BlockNumber block, uint32 tag);

/* The entry is NULL unless it has the index's columns as the table has them. */
extern void probe_found_match(Probe *probe, ItemPointer tid, IndexTuple entry,
							  Size entry_size);

#endif
