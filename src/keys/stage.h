/*
 * stage.h
 *	  What a plan node does with a row, as far as that leads to keys.
 */
#ifndef PREFETCH_SCAN_STAGE_H
#define PREFETCH_SCAN_STAGE_H

#include "nodes/execnodes.h"

#include "keys/uses.h"

/* A condition, or the target list. */
typedef struct Clause
{
	List	*uses;
	Formula *condition; /* NULL for the target list */
} Clause;

typedef struct Stage
{
	PlanState	 *node;
	struct Stage *parent; /* that takes its rows; NULL at the top of a plan */

	/* In the order of their evaluation. */
	List *key_uses;	  /* in the keys of a scan or a one-time filter */
	List *input_uses; /* for each row of the outer child, as in an aggregate */
	List *clauses;
	List *result_uses; /* by whoever receives the statement's rows */

	int	 rechecks;	   /* the first clauses, for a bitmap's lossy pages alone */
	int	 join_clauses; /* the first clauses, which decide whether rows match */
	int	 last_use;	   /* the last clause that has any, or -1 */
	bool has_uses;	   /* for its own rows */
	bool feeds_keys;   /* its rows lead to uses further up */

	UseRecord record;  /* of a scan's pages */
	void	 *details; /* belongs to the code for its kind of node */

	/* For stage.c alone. */
	Formula **columns;
} Stage;

extern Stage   *stage_of(PlanState *node);
extern Formula *stage_column(Stage *stage, AttrNumber column);
extern bool		plan_passes_rows_on(const Plan *plan);
extern bool		plan_calls_subplan(const Plan *plan, const Bitmapset *plan_ids);

extern const SubPlan *init_plan_of(EState *estate, int parameter);

/* For the start of the executor, which should not pay for a stage. */
extern bool node_opens_values(const PlanState *node);
extern bool input_opens_values(const PlanState *node);

#endif
