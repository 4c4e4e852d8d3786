/*
 * reasons.c
 *	  Says in plain words why a relation's blocks were not read ahead.
 *
 * Reads are counted by relation, not by plan node.  So a relation that was read
 * in several ways gets a reason for each.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/catalog.h"
#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "utils/rel.h"

#include "admin/reasons.h"
#include "reader/read_policy.h"

static bool
is_index(Relation relation)
{
	return relation->rd_rel->relkind == RELKIND_INDEX;
}

/* A reason that holds however the relation is read, or NULL. */
static const char *
reason_in_relation(Relation relation)
{
	const char *method;

	if (RelationUsesLocalBuffers(relation))
		return "temporary tables are not read ahead";
	if (IsCatalogRelation(relation))
		return "system catalogs are not read ahead";
	if (relation->rd_rel->relkind == RELKIND_SEQUENCE)
		return "a sequence has only one block";

	method = get_am_name(relation->rd_rel->relam);
	if (!is_index(relation))
		return relation->rd_tableam == GetHeapamTableAmRoutine() ?
				   NULL :
				   psprintf("%s tables are not read ahead", method);
	if (strcmp(method, "btree") == 0 || strcmp(method, "gist") == 0 ||
		strcmp(method, "hnsw") == 0)
		return NULL;
	return psprintf("the pages of %s indexes are not read ahead", method);
}

static void
add_reason(StringInfo reasons, const char *reason)
{
	appendStringInfo(reasons, "%s%s", reasons->len > 0 ? "; " : "", reason);
}

/* What the block reader saw comes before what the plan suggests.  May be NULL. */
static const char *
reason_in_reads(int paths, const RelationTally *tally)
{
	if (2 * tally->left_to_kernel >= tally->read - tally->read_ahead)
		return "read in ascending order, which the kernel reads ahead itself";
	if (tally->read_ahead == 0 && !(paths & PATH_WAITED) &&
		tally->limitation[0] == '\0')
		return "there was little to wait for: the kernel's cache or a fast disk had them";
	return NULL;
}

static const char *
reason_for_scan(Relation relation, const RelationTally *tally)
{
	if (tally->limitation[0] != '\0')
		return psprintf("look-ahead was limited: %s", tally->limitation);
	if (is_index(relation))
		return "on the way to the first entry, or read while look-ahead was not running";
	return "read before look-ahead began, or while the kernel's cache seemed to have them";
}

static const char *
with_limitation(const char *what, const RelationTally *tally,
				const char *otherwise)
{
	return tally->limitation[0] != '\0' ?
			   psprintf("%s: %s", what, tally->limitation) :
			   psprintf("%s, %s", what, otherwise);
}

static const char *
reason_for_rescan(const RelationTally *tally)
{
	return with_limitation("looked up for one outer row at a time", tally,
						   tally->read_ahead > 0 ?
							   "before look-ahead had reached that row" :
							   "with too few keys known in advance");
}

static void
add_paths(StringInfo reasons, int paths, Relation relation,
		  const RelationTally *tally)
{
	const char *in_reads = reason_in_reads(paths, tally);

	if (paths & PATH_SEQUENTIAL)
		add_reason(reasons,
				   "a sequential scan, which PostgreSQL reads ahead itself");
	if (paths & PATH_BITMAP)
		add_reason(reasons, "left to the bitmap scan's own reading ahead");
	if (paths & PATH_OTHER_SCAN)
		add_reason(reasons, "TID, sample and custom scans are not read ahead");
	if (paths & PATH_ONE_ROW)
		add_reason(reasons,
				   "a lookup of one row, where each block leads to the next");
	if (paths & (PATH_INDEX_SCAN | PATH_RESCAN) && in_reads)
		add_reason(reasons, in_reads);
	if (paths & PATH_INDEX_SCAN && !in_reads)
		add_reason(reasons, reason_for_scan(relation, tally));
	if (paths & PATH_RESCAN && !in_reads)
		add_reason(reasons, reason_for_rescan(tally));
	if (paths & PATH_WRITE)
		add_reason(reasons,
				   is_index(relation) ?
					   with_limitation("entries added one at a time", tally,
									   "with keys not known in advance") :
					   "read in the course of writing a row");
}

static const char *
reason_for_statements(Runner runner, int64 count)
{
	if (runner == RUN_BY_FOREIGN_KEY)
		return "a foreign key was checked for one row at a time";
	return psprintf(
		"read by %lld separate statements inside a %s; look-ahead cannot see from one to the next",
		(long long) count, runner == RUN_BY_TRIGGER ? "trigger" : "function");
}

const char *
reasons_for(Relation relation, const RelationTally *tally)
{
	const char	  *fixed = reason_in_relation(relation);
	StringInfoData reasons;
	int			   paths = 0;

	if (tally->read == 0)
		return "every block that was needed was cached";
	if (fixed)
		return fixed;

	initStringInfo(&reasons);
	for (Runner runner = 0; runner < RUNNERS; runner++)
	{
		if (tally->statements[runner] <= 1 ||
			(tally->paths[runner] & ~PATH_WAITED) == PATH_SEQUENTIAL)
			paths |= tally->paths[runner];
		else
			add_reason(&reasons,
					   reason_for_statements(runner,
											 tally->statements[runner]));
	}

	/* Blame the setting only where raising it would help. */
	if (read_depth(relation) <= 1 && reasons.len == 0 &&
		(paths & (PATH_BITMAP | PATH_INDEX_SCAN | PATH_RESCAN | PATH_WRITE) ||
		 IsToastRelation(relation)))
		return psprintf("effective_io_concurrency is %d; set it to 16 or more",
						read_depth(relation));

	add_paths(&reasons, paths, relation, tally);
	if (reasons.len > 0)
		return reasons.data;
	if (IsToastRelation(relation))
		return with_limitation("large values fetched one at a time", tally,
							   "when not known in advance to be needed");
	return "read outside any scan, as by the planner, a constraint or a C function";
}
