/*
 * burst.h
 *	  The probes for a batch of rows, from opening their tables to closing them.
 */
#ifndef PREFETCH_SCAN_BURST_H
#define PREFETCH_SCAN_BURST_H

#include "utils/hsearch.h"

#include "am/probe.h"
#include "writes/formula.h"

typedef struct Burst Burst;

/* A table that a burst has open.  Each file looks after its own fields. */
typedef struct Table
{
	Burst *burst;
	Oid	   oid;
	Relation
		  relation; /* NULL if it is locked, or of a kind that has no probes */
	List *formulas;

	bool	   has_indexes;
	List	  *indexes;
	Bitmapset *indexed_columns;

	bool  has_references;
	List *references;

	bool  has_generated;
	List *generated;

	HTAB *cascaded_rows;

	bool has_verdict;
	bool is_quiet;
} Table;

/* A search whose matches lead to further probes.  The owner embeds it. */
typedef struct Sequel
{
	ProbeGroup group;
	void (*run)(struct Sequel *self);
} Sequel;

struct Burst
{
	MemoryContext memory; /* current in all functions that are given a Table */
	ProbeSet	 *probes;
	ProbeGroup	  group; /* for probes that have no sequel */
	ExprContext	 *context;
	Counters	 *counters;

	/* For burst.c alone. */
	List  *tables;
	List  *relations;
	List  *sequels;
	uint64 keys_before;
};

extern Burst *burst_begin(ReadPolicy *policy, Counters *counters,
						  ParamListInfo parameters);
extern bool	  burst_is_full(const Burst *burst);
extern void	  burst_make_room(Burst *burst);
extern void	  burst_add_sequel(Burst *burst, Sequel *sequel,
							   void (*run)(Sequel *));
extern void	  burst_end(Burst *burst);

extern Relation burst_open(Burst *burst, Oid relation);
extern Table   *burst_table(Burst *burst, Oid table);

extern Relation open_without_waiting(Oid relation);
extern bool		table_can_be_probed(Relation relation);
extern bool		table_evaluate(Table *table, Expr *expression, const Row *own,
							   const Row *inner, NullableDatum *result);

#endif
