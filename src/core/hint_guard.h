/*
 * hint_guard.h
 *	  Does I/O for a hint, so that neither the statement nor the client hears of it.
 */
#ifndef PREFETCH_SCAN_HINT_GUARD_H
#define PREFETCH_SCAN_HINT_GUARD_H

#include "storage/block.h"
#include "utils/relcache.h"
#include "utils/resowner.h"

typedef void (*HintAction)(void *argument);

/*
 * Each returns false if the action raised an error.  The first is for calls of
 * the storage manager, which hold nothing.  The second is for the buffer
 * manager, and its caller may hold no lightweight lock.  Pins go to *owner,
 * which is created if it is NULL, and released after an error.
 */
extern bool try_files_for_hint(HintAction action, void *argument);
extern bool try_buffers_for_hint(HintAction action, void *argument,
								 ResourceOwner *owner);

/*
 * Likewise, for work that also opens relations and calls what listed.c admits.
 * After any error, even one that goes on, "undo" is called.  Code that must not
 * fail unnoticed sets error_context_stack to NULL while it runs.
 */
extern bool try_work_for_hint(HintAction action, HintAction undo,
							  void *argument, ResourceOwner *owner);

extern void release_hint_owner(ResourceOwner *owner);

/* The size of the main fork, or 0 if it cannot be found. */
extern BlockNumber size_for_hint(Relation relation);

/* Asks the kernel to read these blocks.  Not for direct I/O. */
extern void advise_for_hint(Relation relation, BlockNumber first, int count);

#endif
