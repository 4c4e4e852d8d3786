/*
 * pruning.c
 *	  Prunes an Append's partitions by a private copy of its steps.
 */
#include "postgres.h"

#include "executor/execPartition.h"
#include "miscadmin.h"
#include "partitioning/partprune.h"

#include "core/pruning.h"

/* One partitioned table. */
typedef struct Level
{
	const PartitionedRelPruningData *real;
	List							*steps;
	PartitionPruneContext			 context;
} Level;

struct Pruning
{
	const PartitionPruneState *real;
	List *hierarchies; /* arrays of Levels, the top one first */
};

static void
copy_level(Level *level, const PartitionedRelPruningData *real)
{
	*level = (Level){real, copyObject(real->exec_pruning_steps)};
	if (level->steps == NIL)
		return;

	level->context = real->exec_context;
	level->context.stepcmpfuncs =
		palloc0_array(FmgrInfo,
					  list_length(level->steps) * level->context.partnatts);
	level->context.ppccontext = CurrentMemoryContext;
	level->context.planstate = NULL;
	level->context.exprcontext = NULL;
	level->context.exprstates = NULL;
}

Pruning *
pruning_copy(const PlanState *append,
			 void (*replace)(void *, PartitionPruneStepOp *), void *argument)
{
	const PartitionPruneState *real =
		IsA(append, AppendState) ?
			((const AppendState *) append)->as_prune_state :
		IsA(append, MergeAppendState) ?
			((const MergeAppendState *) append)->ms_prune_state :
			NULL;
	Pruning *pruning;

	if (real == NULL || !real->do_exec_prune)
		return NULL;

	pruning = palloc_object(Pruning);
	*pruning = (Pruning){real};
	for (int i = 0; i < real->num_partprunedata; i++)
	{
		const PartitionPruningData *hierarchy = real->partprunedata[i];
		Level *levels = palloc_array(Level, hierarchy->num_partrelprunedata);

		for (int j = 0; j < hierarchy->num_partrelprunedata; j++)
		{
			copy_level(&levels[j], &hierarchy->partrelprunedata[j]);
			foreach_ptr(PartitionPruneStepOp, step, levels[j].steps)
			{
				if (IsA(step, PartitionPruneStepOp))
					replace(argument, step);
			}
		}
		pruning->hierarchies = lappend(pruning->hierarchies, levels);
	}
	return pruning;
}

static Bitmapset *
add_survivors(Bitmapset *children, Level *levels, int position)
{
	Level			*level = &levels[position];
	const Bitmapset *partitions =
		level->steps ? get_matching_partitions(&level->context, level->steps) :
					   level->real->present_parts;

	check_stack_depth();
	for (int i = -1; (i = bms_next_member(partitions, i)) >= 0;)
	{
		if (level->real->subplan_map[i] >= 0)
			children = bms_add_member(children, level->real->subplan_map[i]);
		else if (level->real->subpart_map[i] >= 0)
			children = add_survivors(children, levels,
									 level->real->subpart_map[i]);
	}
	return children;
}

Bitmapset *
pruning_survivors(Pruning *pruning)
{
	Bitmapset *children = bms_copy(pruning->real->other_subplans);

	foreach_ptr(Level, levels, pruning->hierarchies)
		children = add_survivors(children, levels, 0);
	return children;
}
