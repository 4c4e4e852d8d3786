/*
 * evict.c
 *	  Dropping relations from shared buffers and from the kernel's cache.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "admin/evict.h"
#include "compat.h"
#include "core/shared_buffers.h"

/* Append the relation, its TOAST table and that table's index, if they have files. */
static List *
append_with_toast(List *stored, Oid relid)
{
	/* It may have been dropped since the statement was rolled back. */
	Relation relation = try_relation_open(relid, AccessShareLock);

	if (relation == NULL)
		return stored;
	if (RELKIND_HAS_STORAGE(relation->rd_rel->relkind) &&
		!RelationUsesLocalBuffers(relation))
	{
		stored = lappend_oid(stored, relid);
		if (OidIsValid(relation->rd_rel->reltoastrelid))
			stored = append_with_toast(stored, relation->rd_rel->reltoastrelid);
		if (relation->rd_rel->relkind == RELKIND_TOASTVALUE)
		{
			List *indexes = RelationGetIndexList(relation);

			foreach_oid(index, indexes)
				stored = append_with_toast(stored, index);
		}
	}
	relation_close(relation, NoLock);
	return stored;
}

/* One pass for all relations: there may be millions of buffers. */
static void
evict_from_shared_buffers(const List *opened)
{
	int			   count = list_length(opened);
	RelFileNumber *files = palloc_array(RelFileNumber, count);

	for (int i = 0; i < count; i++)
		files[i] = ((Relation) list_nth(opened, i))->rd_locator.relNumber;
	qsort(files, count, sizeof(RelFileNumber), oid_cmp);

	for (Buffer buffer = 1; buffer <= NBuffers; buffer++)
	{
		/* Read without a lock: at worst, some other page is evicted. */
		RelFileNumber file = shared_buffers_file_of(buffer);

		CHECK_FOR_INTERRUPTS();
		if (bsearch(&file, files, count, sizeof(RelFileNumber), oid_cmp))
			evict_unpinned_buffer(buffer);
	}
}

static void
drop_cached_pages(int fd, const char *path)
{
#ifdef USE_POSIX_FADVISE
	errno = posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
#else
	errno = ENOTSUP;
#endif
	if (errno != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not drop file \"%s\" from the kernel's cache: %m",
					   path));
}

/* Returns false if there is no such file. */
static bool
evict_file(const char *path)
{
	int fd = OpenTransientFile(path, O_RDWR | PG_BINARY);

	if (fd < 0 && errno == ENOENT)
		return false;
	if (fd < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open file \"%s\": %m", path));

	/*
	 * The kernel keeps dirty pages, so write them, even with fsync = off.  It
	 * may report a lost write only once; treat that as a checkpoint would.
	 */
	if (fsync(fd) != 0)
		ereport(data_sync_elevel(ERROR), errcode_for_file_access(),
				errmsg("could not fsync file \"%s\": %m", path));
	drop_cached_pages(fd, path);
	CloseTransientFile(fd);
	return true;
}

static void
evict_from_page_cache(Relation relation)
{
	char *main_path = TextDatumGetCString(
		DirectFunctionCall1(pg_relation_filepath,
							ObjectIdGetDatum(RelationGetRelid(relation))));

	for (ForkNumber fork = MAIN_FORKNUM; fork <= MAX_FORKNUM; fork++)
	{
		char *fork_path = fork == MAIN_FORKNUM ?
							  main_path :
							  psprintf("%s_%s", main_path, forkNames[fork]);
		char *path = fork_path;

		for (int segment = 1; evict_file(path); segment++)
		{
			CHECK_FOR_INTERRUPTS();
			path = psprintf("%s.%d", fork_path, segment);
		}
	}
}

void
evict_relations(const List *relations)
{
	List *stored = NIL;
	List *opened = NIL;

	foreach_oid(relid, relations)
		stored = append_with_toast(stored, relid);
	list_sort(stored, list_oid_cmp);
	list_deduplicate_oid(stored);
	foreach_oid(relid, stored)
		opened = lappend(opened, relation_open(relid, NoLock));

	/* Shared buffers first, since their dirty pages go to the kernel. */
	evict_from_shared_buffers(opened);
	foreach_ptr(RelationData, relation, opened)
	{
		evict_from_page_cache(relation);
		relation_close(relation, NoLock);
	}
}
