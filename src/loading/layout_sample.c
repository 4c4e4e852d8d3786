/*
 * layout_sample.c
 *	  What the checks of the server's structures have in common.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "loading/layout_sample.h"

bool layout_matches_so_far = true;

void
layout_report_difference(const char *name)
{
	layout_matches_so_far = false;

	/* Its leader has warned already. */
	if (IsParallelWorker())
		return;
	ereport(
		WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg(
			"prefetch_scan is not active, because it does not match this server"),
		errdetail(
			"The server's %s differs from that of PostgreSQL %s, for which the library was built.",
			name, PG_VERSION),
		errhint(
			"Build the library against this server's headers, and install it again."));
}

/* Allocates in the object's own context, to get the same overhead. */
bool
has_size(void *object, Size size)
{
	void *ours = MemoryContextAlloc(GetMemoryChunkContext(object), size);

	return GetMemoryChunkSpace(object) == GetMemoryChunkSpace(ours);
}

void *
sample_node_of(NodeTag tag, Size size, const char *name)
{
	Node *node = palloc0(4 * size);

	node->type = tag;
	expect(has_size(copyObjectImpl(node), size), name);
	return node;
}

Relation
sample_relation(char kind)
{
	Relation relation = roomy_zeroed(RelationData);

	relation->rd_att = ExecTypeFromTL(NIL);
	relation->rd_rel = roomy_zeroed(FormData_pg_class);
	relation->rd_rel->relkind = kind;
	relation->rd_index = roomy_zeroed(FormData_pg_index);
	relation->rd_tableam = GetHeapamTableAmRoutine();
	return relation;
}
