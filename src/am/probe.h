/*
 * probe.h
 *	  Index searches that only give hints, many of them under way at once.
 */
#ifndef PREFETCH_SCAN_PROBE_H
#define PREFETCH_SCAN_PROBE_H

#include "access/htup.h"
#include "utils/snapshot.h"

#include "am/heap_page.h"
#include "am/probe_ops.h"
#include "reader/account.h"

typedef struct ProbeSet	   ProbeSet;
typedef struct ProbeTarget ProbeTarget;
typedef struct ProbeGroup  ProbeGroup;

/* One coming row, on whose behalf probes run. */
typedef struct ProbeRow
{
	MemoryContext memory;		/* has to last until its groups are done */
	int64		  number;		/* lower ones are needed sooner */
	bool		  is_certain;	/* the statement will get to it */
	bool		  is_abandoned; /* so its probes begin nothing further */
	int			  blocks;		/* that its probes have named */
} ProbeRow;

/* Probes whose end someone waits for.  The owner may embed it. */
struct ProbeGroup
{
	ProbeRow   *row;
	ProbeGroup *parent;
	int			awaited;	   /* blocks, groups within it, and holds */
	bool		is_incomplete; /* a search of its own may have more matches */
	void (*on_done)(ProbeGroup *self); /* may be NULL */
};

/* Either tuple is a copy in the row's memory, and the other is NULL. */
typedef struct ProbeMatch
{
	HeapTuple  tuple;
	IndexTuple entry;	  /* for an index-only search */
	PageRoom   page_room; /* on the tuple's page */
} ProbeMatch;

/* Some rows of a table page.  With a count of 0, all of them. */
typedef struct PageRows
{
	BlockNumber	 block;
	int			 count;
	OffsetNumber offsets[FLEXIBLE_ARRAY_MEMBER];
} PageRows;

/* What a search is for. */
typedef struct ProbePurpose
{
	ProbeGroup *group;
	int			max_matches; /* whose table pages are loaded */
	UseRecord  *record;		 /* NULL if someone else answers for the reads */
	bool is_guess; /* even if the row comes, the search may not be made */
	int	 grace;	   /* rows by which the search may come late */

	/* Unless NULL, it is given each visible match, and may begin probes. */
	void (*on_match)(ProbeGroup *group, const ProbeMatch *match);
	Snapshot snapshot;
} ProbePurpose;

extern bool probe_is_possible(Relation index, Relation heap);
extern bool probe_is_listed(const ProbeShape *shape);

extern ProbeSet	   *probe_set_create(Ledger *ledger);
extern ProbeTarget *probe_target_create(ProbeSet *set, const ProbeShape *shape,
										Counters *counters);

extern void probe_group_open(ProbeGroup *group, ProbeGroup *parent,
							 void (*on_done)(ProbeGroup *));
extern void probe_group_release(ProbeGroup *group);

/* These only queue work, so they may be called from any callback. */
extern void probe_begin(ProbeTarget *target, const NullableDatum *arguments,
						const ProbePurpose *purpose);
extern PageRows *page_rows_create(BlockNumber		  block,
								  const OffsetNumber *offsets, int count);
extern void		 probe_fetch(ProbeTarget *target, const PageRows *rows,
							 const ProbePurpose *purpose);

extern void probe_set_advance(ProbeSet *set, int64 current_row);
extern bool probe_set_has_room(const ProbeSet *set, bool for_certain_row);
extern bool probe_set_has_arrival(ProbeSet *set);
extern bool probe_set_is_idle(const ProbeSet *set);
extern bool probe_set_wait(ProbeSet *set);
extern void probe_set_release_pins(ProbeSet *set);
extern void probe_set_end(ProbeSet *set);

static inline bool
probe_group_is_done(const ProbeGroup *group)
{
	return group->awaited == 0;
}

#endif
