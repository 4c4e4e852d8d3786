/*
 * chunk_exclusion.c
 *	  Foresees which chunks a ChunkAppend will skip for a row's parameters.
 *
 * Its own test cannot be called from outside.  Ours asks core the same question:
 * do the scan's conditions, with the values filled in, contradict the chunk's
 * CHECK constraints?  A wrong answer only misplaces a hint.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"

#include "am/support_functions.h"
#include "rows/chunk_exclusion.h"

/* What the catalog's expressions call their table. */
#define CONSTRAINT_VARNO 1

/* A comparison of a constrained column with a value that a parameter decides. */
typedef struct Condition
{
	List	  *clause; /* of one, in which "value" stands for the argument */
	Const	  *value;
	ExprState *argument;
	EarlyExpressions early;
	bool			 is_index_key;
} Condition;

struct ChunkExclusion
{
	ScanState		*scan;
	const Bitmapset *available;

	bool	   is_prepared; /* not until a row gets as far as this chunk */
	List	  *constraints;
	Bitmapset *constrained_columns;
	List	  *conditions;
};

/* "available" are the parameters that have their values before the scan starts. */
ChunkExclusion *
chunk_exclusion_create(ScanState *scan, const Bitmapset *available)
{
	ChunkExclusion *exclusion = palloc_object(ChunkExclusion);

	*exclusion = (ChunkExclusion){scan, available};
	return exclusion;
}

/* The operand as the constraints would name it; NULL unless they do. */
static Var *
constrained_column(const ChunkExclusion *exclusion, Node *operand)
{
	const Plan *plan = exclusion->scan->ps.plan;
	Var		   *column = (Var *) operand;

	if (IsA(column, Var) && column->varno == INDEX_VAR)
		column = (Var *) list_nth_node(
					 TargetEntry,
					 IsA(plan, IndexOnlyScan) ?
						 ((const IndexOnlyScan *) plan)->indextlist :
						 ((const CustomScan *) plan)->custom_scan_tlist,
					 column->varattno - 1)
					 ->expr;
	if (!IsA(column, Var) ||
		!bms_is_member(column->varattno - FirstLowInvalidHeapAttributeNumber,
					   exclusion->constrained_columns))
		return NULL;
	return makeVar(CONSTRAINT_VARNO, column->varattno, column->vartype,
				   column->vartypmod, column->varcollid, 0);
}

static void
add_condition(ChunkExclusion *exclusion, const OpExpr *original,
			  int column_side, bool is_index_key)
{
	Var				*column = constrained_column(exclusion,
												 list_nth(original->args, column_side));
	Node			*argument = list_nth(original->args, 1 - column_side);
	Condition		*condition;
	OpExpr			*clause;
	EarlyExpressions early;

	if (column == NULL || contain_var_clause(argument) ||
		!comparison_cannot_fail(original->opfuncid) ||
		!early_expressions_admit(&early, list_make1(argument),
								 exclusion->available) ||
		early.params == NULL)
		return;

	condition = palloc_object(Condition);
	clause = copyObject(unconstify(OpExpr *, original));
	*condition =
		(Condition){list_make1(clause),
					makeNullConst(exprType(argument), exprTypmod(argument),
								  exprCollation(argument)),
					ExecInitExpr((Expr *) argument, NULL), early, is_index_key};
	clause->args = column_side == 0 ? list_make2(column, condition->value) :
									  list_make2(condition->value, column);
	exclusion->conditions = lappend(exclusion->conditions, condition);
}

static void
add_conditions(ChunkExclusion *exclusion, List *clauses, bool are_index_keys)
{
	foreach_ptr(OpExpr, clause, clauses)
	{
		if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
			continue;
		add_condition(exclusion, clause, 0, are_index_keys);
		add_condition(exclusion, clause, 1, are_index_keys);
	}
}

static void
prepare(ChunkExclusion *exclusion)
{
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(exclusion));
	const Plan		  *plan = exclusion->scan->ps.plan;
	const TupleConstr *checks =
		RelationGetDescr(exclusion->scan->ss_currentRelation)->constr;
	IndexPlan index;

	for (int i = 0; checks && i < checks->num_check; i++)
		exclusion->constraints = lappend(exclusion->constraints,
										 stringToNode(checks->check[i].ccbin));
	pull_varattnos((Node *) exclusion->constraints, CONSTRAINT_VARNO,
				   &exclusion->constrained_columns);

	add_conditions(exclusion,
				   index_plan_describe(plan, &index) ?
					   index.recheck :
					   ((const BitmapHeapScan *) plan)->bitmapqualorig,
				   true);
	add_conditions(exclusion, plan->qual, false);
	exclusion->is_prepared = true;
	MemoryContextSwitchTo(caller);
}

/* keys_may_fail says that stock is certain to evaluate the scan's index keys. */
bool
chunk_is_excluded(ChunkExclusion *exclusion, ExprContext *context,
				  bool keys_may_fail)
{
	if (!exclusion->is_prepared)
		prepare(exclusion);
	foreach_ptr(Condition, condition, exclusion->conditions)
	{
		Const *value = condition->value;

		if (!early_expressions_are_ready(&condition->early,
										 exclusion->scan->ps.state,
										 keys_may_fail &&
											 condition->is_index_key))
			continue;
		value->constvalue = ExecEvalExpr(condition->argument, context,
										 &value->constisnull);
		if (predicate_refuted_by(exclusion->constraints, condition->clause,
								 false))
			return true;
	}
	return false;
}
