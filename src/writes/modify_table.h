/*
 * modify_table.h
 *	  Look-ahead for INSERT, UPDATE, DELETE and MERGE.
 */
#ifndef PREFETCH_SCAN_MODIFY_TABLE_H
#define PREFETCH_SCAN_MODIFY_TABLE_H

#include "nodes/execnodes.h"

/* For any node of a starting statement. */
extern void modify_table_attach(PlanState *node);

#endif
