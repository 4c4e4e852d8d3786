/*
 * hint_guard.c
 *	  Does I/O for a hint, so that neither the statement nor the client hears of it.
 *
 * Stock may never touch the block or the file that a hint does.  So any error is
 * dropped, whatever its code: a bad sector alone can give EIO, ENODATA, EBADMSG
 * or EUCLEAN.  If the query does need the block, it reads it again in the
 * ordinary way and fails as stock does.
 *
 * A cancel, a timeout, a recovery conflict or a parallel worker's error must not
 * be dropped with them, and the last can have any code too.  All of these are
 * raised by CHECK_FOR_INTERRUPTS(), so they are held off until the action is over.
 *
 * A subtransaction cannot begin everywhere that a plan runs.  Only the storage
 * and buffer managers run here, and we undo what an abort would undo for them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/sinval.h"
#include "storage/smgr.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "core/hint_guard.h"

typedef struct Blocks
{
	Relation	relation;
	BlockNumber first;
	BlockNumber count;
} Blocks;

/* Returns with interrupts still held, so that the caller can tidy up. */
static bool
hold_interrupts_and_try(HintAction action, void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	int			  client_level = client_min_messages;
	uint32		  cancel_holdoffs = QueryCancelHoldoffCount;
	uint32		  holdoffs;
	volatile bool succeeded = true;

	HOLD_INTERRUPTS();
	holdoffs = InterruptHoldoffCount;

	/* PostgreSQL 17 warns of a wrong checksum before it raises the error. */
	client_min_messages = ERROR;
	PG_TRY();
	{
		error_context_stack = NULL;
		action(argument);
	}
	PG_CATCH();
	{
		/* Raising an error resets these. */
		InterruptHoldoffCount = holdoffs;
		QueryCancelHoldoffCount = cancel_holdoffs;

		MemoryContextSwitchTo(context);
		FlushErrorState();
		pgstat_report_wait_end();
		succeeded = false;
	}
	PG_END_TRY();
	client_min_messages = client_level;
	return succeeded;
}

bool
try_files_for_hint(HintAction action, void *argument)
{
	bool succeeded = hold_interrupts_and_try(action, argument);

	RESUME_INTERRUPTS();
	return succeeded;
}

bool
try_buffers_for_hint(HintAction action, void *argument, ResourceOwner *owner)
{
	ResourceOwner callers_owner = CurrentResourceOwner;
	bool		  succeeded;

	if (*owner == NULL)
		*owner = ResourceOwnerCreate(callers_owner, "prefetch_scan");
	CurrentResourceOwner = *owner;
	succeeded = hold_interrupts_and_try(action, argument);
	CurrentResourceOwner = callers_owner;
	if (!succeeded)
	{
		/* A failure to write out the buffer's old page leaves that locked. */
		LWLockReleaseAll();
		ConditionVariableCancelSleep();
		submit_reads_after_error();
		release_hint_owner(owner);
	}
	RESUME_INTERRUPTS();
	return succeeded;
}

/* A parallel worker's error is passed on under another stack of callbacks. */
static void
note_own_message(void *code)
{
	*(volatile int *) code = geterrcode();
}

/* The last is that of a parallel worker that has been lost. */
static bool
is_interruption(int code)
{
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_TRANSACTION_ROLLBACK ||
		   code == ERRCODE_LOCK_NOT_AVAILABLE ||
		   code == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

/*
 * This work can take long, so here interrupts are let in, and told from its own
 * errors afterwards.
 */
bool
try_work_for_hint(HintAction action, HintAction undo, void *argument,
				  ResourceOwner *owner)
{
	ResourceOwner		 callers_owner = CurrentResourceOwner;
	MemoryContext		 context = CurrentMemoryContext;
	uint32				 holdoffs = InterruptHoldoffCount;
	uint64				 invalidations = SharedInvalidMessageCounter;
	volatile int		 own_code = ERRCODE_SUCCESSFUL_COMPLETION;
	volatile bool		 succeeded = true;
	ErrorContextCallback callback = {error_context_stack, note_own_message,
									 (void *) &own_code};

	if (*owner == NULL)
		*owner = ResourceOwnerCreate(callers_owner, "prefetch_scan");
	CurrentResourceOwner = *owner;
	PG_TRY();
	{
		error_context_stack = &callback;
		action(argument);
	}
	PG_CATCH();
	{
		CurrentResourceOwner = callers_owner;
		MemoryContextSwitchTo(context);
		pgstat_report_wait_end();
		LWLockReleaseAll();
		ConditionVariableCancelSleep();
		LockErrorCleanup();
		release_hint_owner(owner);
		undo(argument);
		if (geterrcode() != own_code || is_interruption(own_code))
			PG_RE_THROW();

		InterruptHoldoffCount = holdoffs;
		FlushErrorState();
		succeeded = false;
	}
	PG_END_TRY();
	CurrentResourceOwner = callers_owner;

	/* The error may have cut an invalidation short. */
	if (!succeeded && invalidations != SharedInvalidMessageCounter)
		InvalidateSystemCaches();
	return succeeded;
}

/* Drops its pins without complaint, as an abort does.  Reads in flight go on. */
void
release_hint_owner(ResourceOwner *owner)
{
	if (*owner == NULL)
		return;
	ResourceOwnerRelease(*owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(*owner, RESOURCE_RELEASE_LOCKS, false, false);
	ResourceOwnerRelease(*owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	ResourceOwnerDelete(*owner);
	*owner = NULL;
}

static void
count_blocks(void *argument)
{
	Blocks *blocks = argument;

	blocks->count = RelationGetNumberOfBlocks(blocks->relation);
}

/* This opens every segment file, where stock opens those up to the one it reads. */
BlockNumber
size_for_hint(Relation relation)
{
	Blocks blocks = {relation};

	return try_files_for_hint(count_blocks, &blocks) ? blocks.count : 0;
}

static void
advise_blocks(void *argument)
{
	const Blocks *blocks = argument;

	smgrprefetch(RelationGetSmgr(blocks->relation), MAIN_FORKNUM, blocks->first,
				 (int) blocks->count);
}

void
advise_for_hint(Relation relation, BlockNumber first, int count)
{
	try_files_for_hint(advise_blocks, &(Blocks){relation, first, count});
}
