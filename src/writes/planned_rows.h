/*
 * planned_rows.h
 *	  Foresees what ModifyTable will do with a row of its input.
 */
#ifndef PREFETCH_SCAN_PLANNED_ROWS_H
#define PREFETCH_SCAN_PLANNED_ROWS_H

#include "nodes/execnodes.h"

#include "writes/table.h"

/* Returns the row that RETURNING will see, in the burst's memory, or NULL. */
extern Row *probe_planned_row(ModifyTableState *node, Burst *burst,
							  const Change *change, Row *row);

#endif
