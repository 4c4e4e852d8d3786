/*
 * hint_lock.c
 *	  Locks a relation that only a hint needs.
 *
 * ConditionalLockRelationOid() does not wait, but it raises an error when the
 * shared lock table is full.  Stock may never ask for this lock, or ask only
 * after it has released others, so here that must not fail the statement.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/inval.h"

#include "compat.h"
#include "core/hint_lock.h"

bool
lock_for_hint(Oid relation)
{
	Oid		database = IsSharedRelation(relation) ? InvalidOid : MyDatabaseId;
	LOCKTAG tag;
	LOCALLOCK		 *lock;
	LockAcquireResult result;

	SET_LOCKTAG_RELATION(tag, database, relation);
	result = acquire_lock_if_possible(&tag, AccessShareLock, &lock);
	if (result == LOCKACQUIRE_NOT_AVAIL)
		return false;

	/* Whoever held a stronger lock until now may have changed the relation. */
	if (result != LOCKACQUIRE_ALREADY_CLEAR)
	{
		AcceptInvalidationMessages();
		MarkLockClear(lock);
	}
	return true;
}
