/*
 * toast_flags.c
 *	  Keeps the relcache right for TOAST indexes that a hint has had open.
 *
 * The server does not reload the flags of a TOAST index that is open when its
 * invalidation arrives, and any lock or catalog lookup may bring one.  Stale
 * flags make later writes skip the index.  So if any has arrived, the entries are
 * dropped once they are closed.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "storage/sinval.h"
#include "utils/rel.h"

#include "core/toast_flags.h"

/* Nobody else can change an index, or its file, that this transaction has made. */
void
toast_flags_watch(ToastFlagsWatch *watch, Relation opened)
{
	if (opened->rd_index == NULL || !IsToastRelation(opened) ||
		opened->rd_createSubid != InvalidSubTransactionId ||
		opened->rd_firstRelfilelocatorSubid != InvalidSubTransactionId)
		return;

	if (watch->indexes == NIL)
		watch->invalidations = SharedInvalidMessageCounter;
	watch->indexes = lappend_oid(watch->indexes, RelationGetRelid(opened));
}

/* Call once they have been closed, by their user or after an error. */
void
toast_flags_refresh(ToastFlagsWatch *watch)
{
	List *indexes = watch->indexes;

	watch->indexes = NIL;
	if (watch->invalidations == SharedInvalidMessageCounter)
		return;
	foreach_oid(index, indexes)
		RelationCacheInvalidateEntry(index);
}
