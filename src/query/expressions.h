/*
 * expressions.h
 *	  Which parts of an expression are evaluated for every row.
 */
#ifndef PREFETCH_SCAN_EXPRESSIONS_H
#define PREFETCH_SCAN_EXPRESSIONS_H

#include "nodes/pg_list.h"

extern Node *certain_part_of(Node *node);
extern List *aggregates_in(List *target_list);

#endif
