/*
 * statement_allowance.c
 *	  Limits the waste of all of a statement's readers together.
 *
 * Each reader starts with FREE_BLOCKS.  A merge of a hundred partitions that
 * stops after one row would multiply those by a hundred, so the rule in
 * distance.h applies to the client's statement as well.
 */
#include "postgres.h"

#include "access/xact.h"

#include "reader/distance.h"
#include "reader/statement_allowance.h"

static Allowance *
current_allowance(void)
{
	static Allowance   allowance;
	static TimestampTz statement_start;

	if (statement_start != GetCurrentStatementStartTimestamp())
	{
		statement_start = GetCurrentStatementStartTimestamp();
		allowance = (Allowance){0};
	}
	return &allowance;
}

int64
statement_allowance_left(void)
{
	return allowance_left(current_allowance());
}

/* So many blocks are being read that may not be needed. */
void
statement_allowance_spend(int blocks)
{
	current_allowance()->unused += blocks;
}

/* A missing block was needed.  An earlier FETCH may have been the one to pay for it. */
void
statement_allowance_note_use(bool was_spent)
{
	Allowance *allowance = current_allowance();

	allowance->used++;
	if (was_spent && allowance->unused > 0)
		allowance->unused--;
}
