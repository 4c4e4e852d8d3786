/*
 * flow_joins.c
 *	  Takes a peeked row through a join.
 *
 * Its matches are those of a dry run of a nested loop's inner side, or the rows
 * in a hash join's table.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "core/hash_tables.h"
#include "keys/flow.h"

/* The inner side of any join, for one outer row. */
typedef struct JoinRun
{
	DryRun run;
	bool   has_match;
	bool   may_have_match;
} JoinRun;

/* What a join keeps in its stage. */
typedef struct JoinDetails
{
	Doubt		   doubt; /* the hash table has not been built */
	HashJoinState *hash_join;
	List		  *keys; /* Formulas, for the parameters or the hash value */
	HashLookup	  *lookup;
} JoinDetails;

static inline JoinType
type_of_join(const Stage *stage)
{
	return ((const JoinState *) stage->node)->jointype;
}

/* The join's own conditions have passed.  Returns whether the row goes on. */
bool
flow_note_match(PeekedRow *row)
{
	JoinRun *join = (JoinRun *) row->inner_run;
	bool	 was_matched = join->has_match;

	row->inner_run = NULL;
	join->may_have_match = true;
	join->has_match |= !row->is_guess || join->run.is_guess;
	return type_of_join(row->stage) != JOIN_ANTI &&
		   !(was_matched &&
			 ((const JoinState *) row->stage->node)->single_match);
}

static JoinDetails *
details_of_join(Stage *stage)
{
	const Plan	 *plan = stage->node->plan;
	MemoryContext caller;
	JoinDetails	 *details = stage->details;

	if (details)
		return details;

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(stage));
	details = palloc0_object(JoinDetails);
	if (IsA(plan, NestLoop))
	{
		foreach_node(NestLoopParam, param,
					 ((const NestLoop *) plan)->nestParams)
			details->keys = lappend(details->keys,
									formula_create((Expr *) param->paramval));
	}
	else
	{
		details->hash_join = castNode(HashJoinState, stage->node);
		details->lookup = hash_lookup_create(details->hash_join);
		foreach_ptr(Expr, key, ((const HashJoin *) plan)->hashkeys)
			details->keys = lappend(details->keys, formula_create(key));
	}
	MemoryContextSwitchTo(caller);
	return stage->details = details;
}

/* The run's cause is the join's row for the outer one alone. */
static PeekedRow *
joined_row(DryRun *run)
{
	return peeked_row_above(run->cause->outer, run->cause->stage,
							run->cause->run);
}

static void
join_inner_row(DryRun *run, PeekedRow *inner)
{
	PeekedRow *row = joined_row(run);

	row->inner = inner;
	row->inner_run = run;
	if (inner)
		peeked_row_inherit(row, inner);
	else
		peeked_row_doubt(row);
	flow_through_node(row);
}

static void
end_join(ProbeGroup *group)
{
	JoinRun	  *join = (JoinRun *) group;
	JoinType   type = type_of_join(join->run.cause->stage);
	PeekedRow *row;

	if (type == JOIN_ANTI ?
			join->has_match :
			join->may_have_match || (type != JOIN_LEFT && type != JOIN_FULL))
		return;

	row = joined_row(&join->run);
	row->inner_is_null = true;
	row->next_clause = row->stage->join_clauses;
	row->is_guess |= join->may_have_match;
	flow_through_node(row);
}

static DryRun *
open_join(PeekedRow *row)
{
	JoinRun *join = palloc0_object(JoinRun);
	bool	 needs_rows = flow_wants_rows(row->stage, row->run);

	dry_run_open(&join->run, row, stage_of(innerPlanState(row->stage->node)),
				 needs_rows ? end_join : NULL);
	join->run.on_row = join_inner_row;
	join->run.needs_rows = needs_rows;
	return &join->run;
}

void
flow_enter_nested_loop(PeekedRow *row)
{
	const JoinState *join = (JoinState *) row->stage->node;
	List			*keys = details_of_join(row->stage)->keys;
	DryRun			*run = open_join(row);

	run->counters = flow_counters(row, false);
	run->counters->rows_buffered += row->run->top == NULL;
	foreach_node(NestLoopParam, param,
				 ((const NestLoop *) join->ps.plan)->nestParams)
		run->bindings = binding_add(
			run->bindings, false, param->paramno,
			peeked_row_evaluate(row,
								list_nth(keys, foreach_current_index(param))));
	dry_run_start(run, run->top,
				  join->single_match || join->jointype == JOIN_ANTI ?
					  1 :
					  EVERY_ROW);
	probe_group_release(&run->group);
}

static bool
hash_table_is_built(Doubt *doubt)
{
	return hash_join_has_table(((JoinDetails *) doubt)->hash_join);
}

/* Returns false if there is no telling what matches, and otherwise the rows. */
static bool
find_hashed_rows(PeekedRow *row, List **matches)
{
	JoinDetails *details = details_of_join(row->stage);
	uint32		 hash = 0;

	/* In a dry run, the table may have been built for other parameters. */
	if (details->lookup == NULL ||
		(row->run->top && innerPlan(row->stage->node->plan)->extParam))
		return false;

	foreach_ptr(Formula, key, details->keys)
	{
		Value value = peeked_row_evaluate(row, key);

		if (value.is_known && value.isnull)
			return true;
		if (!value.is_known ||
			!hash_lookup_add_key(details->lookup, foreach_current_index(key),
								 value.datum, &hash))
			return false;
	}
	return hash_lookup_find(details->lookup, hash, matches);
}

void
flow_enter_hash_join(PeekedRow *row)
{
	JoinDetails *details = details_of_join(row->stage);
	JoinType	 type = type_of_join(row->stage);
	List		*matches = NIL;
	bool		 is_known;
	DryRun		*run;

	/* The join takes one outer row before it builds its table. */
	if (row->run->top == NULL && !hash_join_has_table(details->hash_join))
	{
		details->doubt.is_resolved = hash_table_is_built;
		forecaster_raise_doubt(row->run->origin->forecaster, &details->doubt);
		return;
	}

	is_known = find_hashed_rows(row, &matches);
	if (is_known && matches == NIL && (type == JOIN_INNER || type == JOIN_SEMI))
		return;

	run = open_join(row);
	if (!is_known)
		join_inner_row(run, NULL);
	foreach_ptr(HeapTupleData, tuple, matches)
	{
		PeekedRow *inner = peeked_row_create(run->top, run);

		if (!peek_may_grow(peek_of(&run->group)))
			break;
		inner->output = row_from_tuple(tuple, ExecGetResultType(run->top->node),
									   (PageRoom){0});
		join_inner_row(run, inner);
	}
	probe_group_release(&run->group);
}

/* A source on the inner side is joined to the outer row that the join is at. */
void
flow_enter_from_inner_side(PeekedRow *inner)
{
	Stage	  *stage = inner->stage->parent;
	PeekedRow *row = peeked_row_create(stage, inner->run);

	if (type_of_join(stage) == JOIN_ANTI)
		return;
	row->inner = inner;
	peeked_row_inherit(row, inner);
	if (IsA(stage->node, NestLoopState))
	{
		row->outer = peeked_row_create(stage_of(outerPlanState(stage->node)),
									   inner->run);
		row->outer->real_outer_of = (NestLoopState *) stage->node;
	}
	else
		peeked_row_doubt(row);
	flow_through_node(row);
}
