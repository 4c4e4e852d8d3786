/*
 * opened_columns.h
 *	  The columns whose out-of-line values an expression is going to fetch.
 */
#ifndef PREFETCH_SCAN_OPENED_COLUMNS_H
#define PREFETCH_SCAN_OPENED_COLUMNS_H

#include "nodes/primnodes.h"

/* Lists of Vars.  One for a whole row stands for all of its columns. */
typedef struct OpenedColumns
{
	List *always;
	List *sometimes; /* as in a branch of a CASE */
} OpenedColumns;

extern OpenedColumns columns_opened_by(Node *expression);
extern OpenedColumns columns_opened_by_aggregates(List *target_list);
extern List			*columns_returned_by(List *target_list);

static inline bool
opens_any_column(OpenedColumns columns)
{
	return columns.always != NIL || columns.sometimes != NIL;
}

#endif
