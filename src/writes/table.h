/*
 * table.h
 *	  A table that a write will change or refer to, as a burst sees it.
 */
#ifndef PREFETCH_SCAN_TABLE_H
#define PREFETCH_SCAN_TABLE_H

#include "nodes/params.h"
#include "utils/hsearch.h"

#include "keys/forecast.h"
#include "keys/formula.h"

/* What lasts from one burst of an INSERT, UPDATE, DELETE, MERGE or COPY to the next. */
typedef struct Write
{
	Doubt		  doubt; /* a trigger may skip every row */
	bool		  has_written;
	Counters	 *counters;
	ParamListInfo parameters;
	UseRecord	  own_pages;
	UseRecord	  key_pages; /* of foreign keys, which are checked at the end */
} Write;

/* The probes for one row's change. */
typedef struct Change
{
	Write	   *write;
	ProbeGroup *group;
	bool		is_guess;
	bool		is_for_key;	   /* a foreign key's action makes it */
	bool		meets_trigger; /* which may skip the row, or change it */
} Change;

/* It lives in the burst's memory.  Each file looks after its own fields. */
typedef struct Table
{
	Burst *burst;
	Write *write;
	Oid	   oid;

	/* NULL if it is locked, or of a kind that has no probes. */
	Relation relation;

	List *formulas;

	bool	   has_indexes;
	List	  *indexes;
	Bitmapset *indexed_columns;

	bool  has_references;
	List *references;

	bool  has_generated;
	List *generated;
	HTAB *cascaded_rows;
} Table;

/* The burst's memory has to be current in all functions that are given a Table. */
extern Table *table_for(Burst *burst, Write *write, Oid oid);
extern bool	  table_can_be_probed(Relation relation);
extern Value  table_evaluate(Table *table, Expr *expression, const Row *own,
							 const Row *inner);

/* Each returns NULL if there is none, or if its page would have to be read. */
extern Row *table_row_at(const Table *table, ItemPointer tid);
extern Row *table_row_stored_after(const Table *table, ItemPointer tid);

static inline ProbePurpose
change_purpose(const Change *change, int max_matches)
{
	return (ProbePurpose){change->group, max_matches,
						  change->is_for_key ? &change->write->key_pages :
											   &change->write->own_pages,
						  change->is_guess || change->meets_trigger};
}

#endif
