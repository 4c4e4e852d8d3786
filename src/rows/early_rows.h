/*
 * early_rows.h
 *	  Which nodes may be asked for a row before their parent asks.
 */
#ifndef PREFETCH_SCAN_EARLY_ROWS_H
#define PREFETCH_SCAN_EARLY_ROWS_H

#include "nodes/execnodes.h"

/* From the plan alone, for the start of the executor. */
extern bool has_finished_its_work(const PlanState *node);

/* For such a node or a write's input, once it has returned a row. */
extern bool rows_may_be_held(PlanState *node);

/* For a node whose rows may be held, and that has returned so many. */
extern bool next_row_is_at_hand(const PlanState *node, int64 rows_returned);

#endif
