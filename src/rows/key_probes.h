/*
 * key_probes.h
 *	  Has the leaves and heap pages read that a join's next keys will need.
 */
#ifndef PREFETCH_SCAN_KEY_PROBES_H
#define PREFETCH_SCAN_KEY_PROBES_H

#include "lib/ilist.h"

#include "am/btree_search.h"

/* For one key.  The inner scan looks ahead to any further ones by itself. */
#define MAX_PROBE_MATCHES 512
#define MAX_SPECULATIVE_MATCHES 64

/* A B-tree scan that will be run for the keys. */
typedef struct ProbeTarget
{
	Relation	  heap;
	Relation	  index;
	ScanKey		  keys; /* a private set, never the scan's own */
	int			  key_count;
	ScanDirection direction;
	bool		  index_only;
	int			  max_matches;

	/* The rest is private, and set up by the first probe. */
	BTreeRange	*range;
	BlockReader *index_reader;
	BlockReader *heap_reader;
} ProbeTarget;

/* The probes for one outer row. */
typedef struct RowProbes
{
	List *probes;
	int	  parked;
} RowProbes;

typedef struct KeyProbes
{
	ReadPolicy	 *policy;
	Counters	 *counters;
	MemoryContext context;
	bool		  is_drained; /* the query will take all of the join's rows */
	List		 *targets;	  /* those that have been set up */
	dclist_head	  parked; /* probes that await an index page, oldest first */
	int			  heap_pending; /* blocks announced and not yet loaded */
} KeyProbes;

extern void key_probes_begin(KeyProbes *probes, RowProbes *row,
							 ProbeTarget *target);
extern int	key_probes_index_pending(const KeyProbes *probes);
extern void key_probes_resume_oldest(KeyProbes *probes);
extern void key_probes_announce_heap(KeyProbes *probes, RowProbes *row);
extern void key_probes_load_heap(KeyProbes *probes, RowProbes *row);
extern void key_probes_release_pins(KeyProbes *probes);
extern void key_probes_reset(KeyProbes *probes);

#endif
