/*
 * burst.c
 *	  The probes for a batch of rows, from opening their tables to closing them.
 *
 * A burst needs tables that stock will lock only later, or never: partitions,
 * and the other ends of foreign keys.  It takes such a lock only if that needs
 * no wait, and gives it up before stock writes the next row.  Nothing waits for
 * a lock in between, so a burst can never be part of a deadlock.
 */
#include "postgres.h"

#include "access/relation.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "am/table_am.h"
#include "tuning.h"
#include "writes/burst.h"

typedef struct KnownFormula
{
	Expr	*expression;
	Formula *formula;
} KnownFormula;

/* Its memory is a child of the current context.  The parameters may be NULL. */
Burst *
burst_begin(ReadPolicy *policy, Counters *counters, ParamListInfo parameters)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext,
												 "prefetch_scan burst",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Burst		 *burst = palloc_object(Burst);

	*burst = (Burst){.memory = memory,
					 .probes = probe_set_create(policy, counters),
					 .context = CreateStandaloneExprContext(),
					 .counters = counters,
					 .keys_before = counters->keys_probed};
	burst->context->ecxt_param_list_info = parameters;
	probe_group_init(burst->probes, &burst->group, memory);
	MemoryContextSwitchTo(caller);
	return burst;
}

static bool
uses_more_than(const Burst *burst, int kilobytes)
{
	return MemoryContextMemAllocated(burst->memory, true) >
		   (Size) kilobytes * 1024;
}

/*
 * Sequels get the other half of the memory.  The pages, a few for each key, have
 * to stay in shared buffers until their rows are written.
 */
bool
burst_is_full(const Burst *burst)
{
	return burst->counters->keys_probed - burst->keys_before >=
			   (uint64) Min(MAX_KEYS_AHEAD, NBuffers / PATIENCE_MISSES) ||
		   uses_more_than(burst, work_mem / 2);
}

/* Waits until another probe would help to keep the device busy. */
void
burst_make_room(Burst *burst)
{
	while (!probe_set_has_room(burst->probes))
		probe_set_wait(burst->probes);
}

/* The caller then begins probes in the sequel's group. */
void
burst_add_sequel(Burst *burst, Sequel *sequel, void (*run)(Sequel *))
{
	probe_group_init(burst->probes, &sequel->group, burst->memory);
	sequel->group.keeps_matches = true;
	sequel->run = run;
	burst->sequels = lappend(burst->sequels, sequel);
}

static void
await_group(Burst *burst, const ProbeGroup *group)
{
	while (!probe_group_is_done(group))
		probe_set_wait(burst->probes);
}

/* Returns when all pages have arrived, with nothing left locked or pinned. */
void
burst_end(Burst *burst)
{
	MemoryContext caller = MemoryContextSwitchTo(burst->memory);

	/* A sequel may add more. */
	foreach_ptr(Sequel, sequel, burst->sequels)
	{
		CHECK_FOR_INTERRUPTS();
		await_group(burst, &sequel->group);
		if (!uses_more_than(burst, work_mem))
			sequel->run(sequel);
	}
	await_group(burst, &burst->group);

	probe_set_reset(burst->probes);
	foreach_ptr(RelationData, relation, burst->relations)
		relation_close(relation, AccessShareLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(burst->memory);
}

/* NULL if it is gone, or if its lock would have to be waited for. */
Relation
open_without_waiting(Oid oid)
{
	Relation relation;

	if (!ConditionalLockRelationOid(oid, AccessShareLock))
		return NULL;
	relation = try_relation_open(oid, NoLock);
	if (relation == NULL)
		UnlockRelationOid(oid, AccessShareLock);
	return relation;
}

/* Likewise, until the burst ends. */
Relation
burst_open(Burst *burst, Oid oid)
{
	Relation relation = open_without_waiting(oid);

	if (relation)
		burst->relations = lappend(burst->relations, relation);
	return relation;
}

/* It, or the partitions that it leads to. */
bool
table_can_be_probed(Relation relation)
{
	return relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ?
			   !RelationUsesLocalBuffers(relation) :
			   objection_to_heap(relation) == NULL;
}

/* NULL if the table cannot be probed now. */
Table *
burst_table(Burst *burst, Oid oid)
{
	Table	*table;
	Relation relation;

	foreach_ptr(Table, known, burst->tables)
	{
		if (known->oid == oid)
			return known->relation ? known : NULL;
	}
	relation = burst_open(burst, oid);
	table = palloc_object(Table);
	*table = (Table){burst, oid,
					 relation && table_can_be_probed(relation) ? relation :
																 NULL};
	burst->tables = lappend(burst->tables, table);
	return table->relation ? table : NULL;
}

static Formula *
formula_for(Table *table, Expr *expression)
{
	KnownFormula *added;

	foreach_ptr(KnownFormula, known, table->formulas)
	{
		if (known->expression == expression)
			return known->formula;
	}
	added = palloc_object(KnownFormula);
	*added = (KnownFormula){expression, formula_create(expression)};
	table->formulas = lappend(table->formulas, added);
	return added->formula;
}

/* As formula_evaluate().  The expression has to last as long as the burst. */
bool
table_evaluate(Table *table, Expr *expression, const Row *own, const Row *inner,
			   NullableDatum *result)
{
	return formula_evaluate(formula_for(table, expression),
							table->burst->context, own, inner, result);
}
