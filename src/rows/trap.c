/*
 * trap.c
 *	  Catches the errors that bad data causes in built-in functions.
 *
 * There is no subtransaction, so only an error that leaves nothing to undo is
 * caught: one of a class that is about values, raised with no lightweight lock
 * held and from no nested query or procedure.  Any other goes on at once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/resowner.h"

#include "rows/trap.h"

typedef struct Trap
{
	ErrorContextCallback callback;
	ResourceOwner		 owner;
	uint32				 holdoffs;
	volatile bool		 is_clean;
} Trap;

/* Runs where the error is raised.  Each lightweight lock holds off interrupts. */
static void
inspect_state(void *argument)
{
	Trap *trap = argument;

	trap->is_clean = error_context_stack == &trap->callback &&
					 InterruptHoldoffCount == trap->holdoffs &&
					 CurrentResourceOwner == trap->owner;
}

static bool
is_about_values(int code)
{
	switch (ERRCODE_TO_CATEGORY(code))
	{
		case ERRCODE_CARDINALITY_VIOLATION:
		case ERRCODE_DATA_EXCEPTION:
		case ERRCODE_FEATURE_NOT_SUPPORTED:
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
		case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
			return true;
		default:
			return false;
	}
}

/*
 * Returns the error, in the current memory context, or NULL.  What the action
 * had pinned stays with the current resource owner, so the caller has to release
 * that or raise the error later.
 */
ErrorData *
trap_data_error(void (*action)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;
	Trap trap = {{error_context_stack, inspect_state, &trap},
				 CurrentResourceOwner,
				 InterruptHoldoffCount};

	PG_TRY();
	{
		error_context_stack = &trap.callback;
		action(argument);
	}
	PG_CATCH();
	{
		if (!trap.is_clean || !is_about_values(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		InterruptHoldoffCount = trap.holdoffs;
	}
	PG_END_TRY();
	return error;
}
