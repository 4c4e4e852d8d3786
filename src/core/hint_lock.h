/*
 * hint_lock.h
 *	  Locks a relation that only a hint needs.
 */
#ifndef PREFETCH_SCAN_HINT_LOCK_H
#define PREFETCH_SCAN_HINT_LOCK_H

/*
 * Takes AccessShareLock, to be released with UnlockRelationOid().  Returns false
 * if that would have to wait, or if the shared lock table is full.
 */
extern bool lock_for_hint(Oid relation);

#endif
