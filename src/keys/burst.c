/*
 * burst.c
 *	  The relations that only hints need, open for one burst of probes.
 *
 * Stock opens a TOAST table for one value at a time, and a partition or the other
 * end of a foreign key only later, or never.  We take such a lock only if that
 * needs no wait.  Once we have one, all probes run to their end, and everything
 * is closed before any plan node, function or client gets control.  So a burst
 * holds up DDL for a moment at most, and cannot be part of a deadlock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_index.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "core/hint_lock.h"
#include "keys/burst.h"

static Relation
open_locked(Oid oid)
{
	Relation relation = try_relation_open(oid, NoLock);

	if (relation == NULL)
		UnlockRelationOid(oid, AccessShareLock);
	return relation;
}

/* NULL if it is gone, or if its lock cannot be had at once. */
Relation
open_for_hint(Oid oid)
{
	return lock_for_hint(oid) ? open_locked(oid) : NULL;
}

static Relation
keep(Burst *burst, Relation relation)
{
	MemoryContext caller = MemoryContextSwitchTo(burst->memory);

	if (relation)
	{
		burst->relations = lappend(burst->relations, relation);
		toast_flags_watch(&burst->toast_flags, relation);
	}
	MemoryContextSwitchTo(caller);
	return relation;
}

static void
count_lock(Burst *burst, Oid oid)
{
	burst->new_locks += !CheckRelationOidLockedByMe(oid, AccessShareLock, true);
}

/* For another row.  A burst stays within a backend's share of the lock table. */
bool
burst_has_room(const Burst *burst)
{
	return burst->new_locks < max_locks_per_xact;
}

/* Like open_for_hint(), until the burst ends. */
Relation
burst_open(Burst *burst, Oid oid)
{
	count_lock(burst, oid);
	return keep(burst, open_for_hint(oid));
}

static bool
index_is_valid(Oid index)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool	  is_valid = row && ((Form_pg_index) GETSTRUCT(row))->indisvalid;

	if (row)
		ReleaseSysCache(row);
	return is_valid;
}

/* NULL also for one that is being built or dropped concurrently. */
Relation
open_index_for_hint(Oid oid)
{
	if (!lock_for_hint(oid))
		return NULL;
	if (index_is_valid(oid))
		return open_locked(oid);
	UnlockRelationOid(oid, AccessShareLock);
	return NULL;
}

Relation
burst_open_index(Burst *burst, Oid oid)
{
	count_lock(burst, oid);
	return keep(burst, open_index_for_hint(oid));
}

void
burst_close(Burst *burst)
{
	foreach_ptr(RelationData, relation, burst->relations)
		relation_close(relation, AccessShareLock);
	toast_flags_refresh(&burst->toast_flags);
}
