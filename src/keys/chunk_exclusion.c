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
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"

#include "keys/chunk_exclusion.h"
#include "listed.h"
#include "query/index_plan.h"

/* What the catalog's expressions call their table. */
#define CONSTRAINT_VARNO 1

/* A comparison of a constrained column with a value that a parameter decides. */
typedef struct Condition
{
	List	*clause; /* of one, in which "value" stands for the argument */
	Const	*value;
	Formula *argument;
} Condition;

struct ChunkExclusion
{
	const ScanState *scan;
	List			*constraints;
	Bitmapset		*constrained_columns;
	List			*conditions;
};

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
			  int column_side)
{
	Var		  *column = constrained_column(exclusion,
										   list_nth(original->args, column_side));
	Node	  *argument = list_nth(original->args, 1 - column_side);
	Condition *condition;
	OpExpr	  *clause;

	if (column == NULL || contain_var_clause(argument) ||
		IsA(argument, Const) ||
		(expression_traits((Node *) original) & IS_UNLISTED))
		return;

	condition = palloc_object(Condition);
	clause = copyObject(unconstify(OpExpr *, original));
	*condition = (Condition){list_make1(clause),
							 makeNullConst(exprType(argument),
										   exprTypmod(argument),
										   exprCollation(argument)),
							 formula_create((Expr *) argument)};
	clause->args = column_side == 0 ? list_make2(column, condition->value) :
									  list_make2(condition->value, column);
	exclusion->conditions = lappend(exclusion->conditions, condition);
}

static void
add_conditions(ChunkExclusion *exclusion, List *clauses)
{
	foreach_ptr(OpExpr, clause, clauses)
	{
		if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
			continue;
		add_condition(exclusion, clause, 0);
		add_condition(exclusion, clause, 1);
	}
}

/* A child may be a scan with a Sort or the like above it. */
ChunkExclusion *
chunk_exclusion_create(const PlanState *child)
{
	ChunkExclusion	  *exclusion = palloc0_object(ChunkExclusion);
	const TupleConstr *checks;
	IndexPlan		   index = {0};

	while (child && !IsA(child, BitmapHeapScanState) &&
		   !index_plan_describe(child->plan, &index))
		child = innerPlanState(child) ? NULL : outerPlanState(child);
	if (child == NULL)
		return exclusion;

	exclusion->scan = (const ScanState *) child;
	checks = RelationGetDescr(exclusion->scan->ss_currentRelation)->constr;
	for (int i = 0; checks && i < checks->num_check; i++)
		exclusion->constraints = lappend(exclusion->constraints,
										 stringToNode(checks->check[i].ccbin));
	pull_varattnos((Node *) exclusion->constraints, CONSTRAINT_VARNO,
				   &exclusion->constrained_columns);

	add_conditions(exclusion,
				   IsA(child, BitmapHeapScanState) ?
					   ((const BitmapHeapScan *) child->plan)->bitmapqualorig :
					   index.recheck);
	add_conditions(exclusion, child->plan->qual);
	return exclusion;
}

bool
chunk_is_excluded(const ChunkExclusion *exclusion, const Operands *operands)
{
	foreach_ptr(Condition, condition, exclusion->conditions)
	{
		Value value = formula_evaluate(condition->argument, operands);

		if (!value.is_known ||
			value_is_out_of_line(value, condition->value->constlen))
			continue;
		condition->value->constvalue = value.datum;
		condition->value->constisnull = value.isnull;
		if (predicate_refuted_by(exclusion->constraints, condition->clause,
								 false))
			return true;
	}
	return false;
}
