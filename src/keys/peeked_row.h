/*
 * peeked_row.h
 *	  A coming row at one node of the plan, and the values that it would have.
 */
#ifndef PREFETCH_SCAN_PEEKED_ROW_H
#define PREFETCH_SCAN_PEEKED_ROW_H

#include "keys/stage.h"

typedef struct PeekedRow PeekedRow;
typedef struct DryRun	 DryRun;

/* Our own value of an executor parameter, or a subquery's result. */
typedef struct Binding
{
	bool				  is_subquery;
	int					  id;
	Value				  value;
	const struct Binding *next;
} Binding;

/* What holds for all the rows that come from one source. */
typedef struct Origin
{
	EState	   *estate;
	Forecaster *forecaster;
	const Bitmapset
			 *set_parameters;  /* real ones that have values while it runs */
	Counters *counters;		   /* for nodes that have none */
	bool	  has_hidden_rows; /* by a policy or a view, in the statement */
	int		  max_matches;	   /* of one search */
	bool	  runs_once; /* its dry runs, each of which is of another node */
	Doubt	  doubt;
	int		  awaited_parameter;
} Origin;

/*
 * One run of part of the plan, made of probes alone: an inner side's, for one outer
 * row, or a subquery's.  Others embed it.
 */
struct DryRun
{
	ProbeGroup group;
	Stage *top; /* NULL for a source's own rows, which go as far as they can */
	void (*on_row)(DryRun *self, PeekedRow *row); /* for those of its top */
	bool	   needs_rows; /* or else they are made only if they lead to keys */
	PeekedRow *cause;	   /* the row for which it runs */

	/* Its rows inherit these. */
	Origin		  *origin;
	Counters	  *counters;
	const Binding *bindings;
	bool		   is_guess;
	bool		   must_not_leak;
	int			   grace;
};

/* Whatever is NULL is unknown. */
struct PeekedRow
{
	Operands	   operands;
	Stage		  *stage;
	DryRun		  *run;
	const Binding *bindings;
	bool		   is_guess; /* a condition that it has passed may reject it */
	int			   grace;

	/* What its expressions read. */
	PeekedRow *outer; /* also what a SubqueryScan or the like reads */
	PeekedRow *inner;
	bool	   inner_is_null;
	HeapTuple  tuple; /* of a table */
	Row		  *stored;
	Value	  *aggregates; /* by their number */

	/* Or its columns are given: as a row, or as a nested loop's current outer row. */
	Row			  *output;
	NestLoopState *real_outer_of;

	/* For flow.c. */
	int		next_clause;
	int		subqueries_awaited;
	bool	is_rejected;
	DryRun *inner_run; /* of a join, until the rows have matched */

	/* For peeked_row.c alone. */
	Value *computed;
};

extern void origin_init(Origin *origin, PlanState *node, Forecaster *forecaster,
						Counters *counters);
extern DryRun *dry_run_for_peek(Peek *peek, Origin *origin);
extern void	   dry_run_open(DryRun *run, PeekedRow *cause, Stage *top,
							void (*on_done)(ProbeGroup *));

extern PeekedRow *peeked_row_create(Stage *stage, DryRun *run);
extern PeekedRow *peeked_row_above(PeekedRow *input, Stage *stage, DryRun *run);
extern void		  peeked_row_inherit(PeekedRow *row, const PeekedRow *input);
extern void		  peeked_row_doubt(PeekedRow *row);

extern Value peeked_row_column(PeekedRow *row, AttrNumber column);
extern Value peeked_row_operand(PeekedRow *row, const Expr *operand);
extern List *peeked_row_varlenas(PeekedRow *row, const Var *column);
extern Row	*peeked_row_output(PeekedRow *row);

extern const Binding *binding_add(const Binding *bindings, bool is_subquery,
								  int id, Value value);

static inline Value
peeked_row_evaluate(PeekedRow *row, Formula *formula)
{
	return formula_evaluate(formula, &row->operands);
}

/* The group that has to wait for whatever the row begins. */
static inline ProbeGroup *
peeked_row_group(const PeekedRow *row)
{
	return &(row->inner_run ? row->inner_run : row->run)->group;
}

#endif
