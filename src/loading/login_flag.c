/*
 * login_flag.c
 *	  Keeps standbys open to logins when the login trigger goes away.
 *
 * Dropping or disabling a database's last login trigger leaves
 * pg_database.dathasloginevt set, for the next login to clear.  Up to 17.10 and
 * 18.4, a login to a standby tries that too and fails; so do all others there
 * until somebody connects to the primary.  On those releases we clear the flag
 * in the transaction that removes the trigger, so that no standby ever sees the
 * one without the other.
 *
 * That is a courtesy, so it must cost the primary nothing.  We take no lock
 * that conflicts with a login's, wait for no lock, and leave none behind in a
 * prepared transaction.  Where a lock is busy, the flag stays for the next
 * login, as in stock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/evtcache.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "loading/login_flag.h"
#include "compat.h"

static bool check_at_commit;

/* The running release counts, not the one that we were compiled against. */
static bool
release_has_fault(void)
{
	int release = atoi(GetConfigOption("server_version_num", false, false));

	return release <= 170010 || (release >= 180000 && release <= 180004);
}

static bool
flag_is_stale(ItemPointer location)
{
	HeapTuple row;
	bool	  is_set;

	AcceptInvalidationMessages();
	row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	is_set = ((Form_pg_database) GETSTRUCT(row))->dathasloginevt;
	*location = row->t_self;
	ReleaseSysCache(row);
	return is_set && EventCacheLookup(EVT_Login) == NIL;
}

/* With the row locked first, the update can neither wait nor find it changed. */
static void
clear_flag_unless_busy(Relation catalog, ItemPointer location)
{
	TupleTableSlot *slot = table_slot_create(catalog, NULL);
	TM_FailureData	failure;

	PushActiveSnapshot(GetTransactionSnapshot());
	if (table_tuple_lock(catalog, location, GetActiveSnapshot(), slot,
						 GetCurrentCommandId(true), LockTupleExclusive,
						 LockWaitSkip, 0, &failure) == TM_Ok)
	{
		HeapTuple row = ExecCopySlotHeapTuple(slot);

		((Form_pg_database) GETSTRUCT(row))->dathasloginevt = false;
		CatalogTupleUpdate(catalog, location, row);
	}
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(slot);
}

static void
clear_stale_flag(void)
{
	ItemPointerData location;
	Relation		catalog;

	/*
	 * Whoever adds a login trigger locks the database exclusively, so even the
	 * weakest lock keeps them out.  Look again once we have it.
	 */
	if (!flag_is_stale(&location) ||
		!ConditionalLockSharedObject(DatabaseRelationId, MyDatabaseId, 0,
									 AccessShareLock) ||
		!ConditionalLockRelationOid(DatabaseRelationId, RowExclusiveLock) ||
		!flag_is_stale(&location))
		return;

	/* The tuple lock keeps out VACUUM, which updates this row in place. */
	catalog = table_open(DatabaseRelationId, NoLock);
	if (try_lock_tuple(catalog, &location, ExclusiveLock))
	{
		clear_flag_unless_busy(catalog, &location);
		UnlockTuple(catalog, &location, ExclusiveLock);
	}
	table_close(catalog, NoLock);
}

static void
at_transaction_end(XactEvent event, void *argument)
{
	bool wanted = check_at_commit;

	check_at_commit = false;
	if (wanted && event == XACT_EVENT_PRE_COMMIT)
	{
		CommandCounterIncrement();
		clear_stale_flag();
	}
}

static bool
may_remove_trigger(const Node *statement)
{
	if (IsA(statement, DropStmt))
	{
		ObjectType type = ((const DropStmt *) statement)->removeType;

		return type == OBJECT_EXTENSION || type == OBJECT_SCHEMA;
	}
	if (IsA(statement, TransactionStmt))
		return ((const TransactionStmt *) statement)->kind ==
			   TRANS_STMT_COMMIT_PREPARED;
	return IsA(statement, AlterEventTrigStmt) || IsA(statement, DropOwnedStmt);
}

void
login_flag_note_statement(const Node *statement)
{
	static bool registered;

	if (!may_remove_trigger(statement) || XactReadOnly || !release_has_fault())
		return;
	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;
	check_at_commit = true;
}
