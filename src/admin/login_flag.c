/*
 * login_flag.c
 *	  Keeps standbys open to logins when the login trigger goes away.
 *
 * Dropping or disabling a database's last login trigger leaves
 * pg_database.dathasloginevt set, for the next login to clear.  In some
 * releases, 17.10 among them, a login to a standby tries that too and fails;
 * so do all others there until somebody connects to the primary.  We clear the
 * flag in the transaction that removes the trigger, so that no standby ever
 * sees the one without the other.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/evtcache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "admin/login_flag.h"

static bool check_at_commit;

static bool
flag_is_stale(void)
{
	HeapTuple row = SearchSysCache1(DATABASEOID,
									ObjectIdGetDatum(MyDatabaseId));
	bool	  is_set = ((Form_pg_database) GETSTRUCT(row))->dathasloginevt;

	ReleaseSysCache(row);
	return is_set && EventCacheLookup(EVT_Login) == NIL;
}

static void
clear_flag(void)
{
	Relation		catalog = table_open(DatabaseRelationId, RowExclusiveLock);
	HeapTuple		row = SearchSysCacheLockedCopy1(DATABASEOID,
													ObjectIdGetDatum(MyDatabaseId));
	ItemPointerData locked = row->t_self;

	((Form_pg_database) GETSTRUCT(row))->dathasloginevt = false;
	PushActiveSnapshot(GetTransactionSnapshot());
	CatalogTupleUpdate(catalog, &locked, row);
	PopActiveSnapshot();
	UnlockTuple(catalog, &locked, InplaceUpdateTupleLock);
	table_close(catalog, RowExclusiveLock);
}

/* This waits until the commit because its lock holds up logins. */
static void
at_transaction_end(XactEvent event, void *argument)
{
	bool wanted = check_at_commit;

	check_at_commit = false;
	if (!wanted ||
		(event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE))
		return;

	CommandCounterIncrement();
	if (!flag_is_stale())
		return;

	/* Whoever is adding a login trigger holds this lock, so look again. */
	LockSharedObject(DatabaseRelationId, MyDatabaseId, 0, AccessExclusiveLock);
	if (flag_is_stale())
		clear_flag();
}

static bool
may_remove_trigger(const Node *statement)
{
	if (IsA(statement, DropStmt))
	{
		ObjectType type = ((const DropStmt *) statement)->removeType;

		return type == OBJECT_EXTENSION || type == OBJECT_SCHEMA;
	}
	return IsA(statement, AlterEventTrigStmt) || IsA(statement, DropOwnedStmt);
}

void
login_flag_note_statement(const Node *statement)
{
	static bool registered;

	if (!may_remove_trigger(statement) || XactReadOnly)
		return;
	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;
	check_at_commit = true;
}
