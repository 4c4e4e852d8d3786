/*
 * probe_ops.h
 *	  What a kind of index sees of a probe, and the steps that it supplies.
 */
#ifndef PREFETCH_SCAN_PROBE_OPS_H
#define PREFETCH_SCAN_PROBE_OPS_H

#include "access/htup.h"
#include "access/sdir.h"
#include "access/skey.h"
#include "storage/bufpage.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

#include "utils/relcache.h"

typedef struct ProbeSet	   ProbeSet;
typedef struct ProbeTarget ProbeTarget;

/* A search, but for the values of its keys.  It has to outlive its targets. */
typedef struct ProbeShape
{
	Relation heap;
	Relation index;
	ScanKey	 keys; /* as for index_rescan(), and never a running scan's own */
	int		 key_count;
	ScanKey	 orderings;
	int		 ordering_count;
	ScanDirection direction;
	bool		  runs_once;  /* so no other search has cached its pages */
	bool		  index_only; /* all-visible table pages are not wanted */
	int certain_matches; /* that each real search will ask for, if it has them */
} ProbeShape;

/* The probes that are needed at the same time, such as those for one row. */
typedef struct ProbeGroup
{
	MemoryContext memory; /* the caller's; it has to last until they are done */
	uint64		  order;
	int			  blocks_awaited;

	/* If the caller asks for them: ItemPointers of the matches that were loaded. */
	bool  keeps_matches;
	List *matches;
} ProbeGroup;

/* One search.  The functions that step it run in its group's memory context. */
typedef struct Probe
{
	const ProbeShape *shape;
	void			 *prepared; /* what prepare() returned */
	void			 *state;	/* for the index kind's own use */
	int				  pages_visited;
	int				  matches_left; /* whose table pages are still wanted */

	ProbeTarget *target;
	ProbeGroup	*group;
	BlockNumber	 last_match;

	/* Those of the keys, then those of the orderings. */
	NullableDatum arguments[FLEXIBLE_ARRAY_MEMBER];
} Probe;

typedef struct ProbeOps
{
	/* Could the functions that a search calls raise an error? */
	bool (*may_fail)(const ProbeShape *shape);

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
extern void probe_found_match(Probe *probe, ItemPointer tid);

#endif
