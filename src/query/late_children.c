/*
 * late_children.c
 *	  Attaches look-ahead to nodes that do not exist yet when the executor starts.
 *
 * In a worker, a parallel ChunkAppend makes its children only once it has heard
 * from the leader which chunks are left.  They are there by its first call.
 */
#include "postgres.h"

#include "access/parallel.h"

#include "core/intercept.h"
#include "query/appends.h"
#include "query/late_children.h"

typedef struct LateChildren
{
	Interceptor first_call;
	NodeVisitor attach;
} LateChildren;

static TupleTableSlot *
first_row(Interceptor *self)
{
	PlanState	 *node = self->node;
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);

	intercept_withdraw(self);
	for (int i = 0; i < append_child_count(node); i++)
		query_visit_subtree(append_child(node, i), node,
							((LateChildren *) self)->attach);
	MemoryContextSwitchTo(caller);
	return interceptor_call_inner(self);
}

/* For any node of a starting statement. */
void
late_children_attach(PlanState *node, NodeVisitor attach)
{
	LateChildren *late;

	if (!node->plan->parallel_aware || !IsParallelWorker() ||
		!is_known_parent(node->plan) || append_child_count(node) > 0)
		return;
	late = palloc_object(LateChildren);
	*late = (LateChildren){{LAYER_FIRST_CALL, first_row}, attach};
	intercept(node, &late->first_call);
}
