/*
 * statement_allowance.h
 *	  Limits the waste of all of a statement's readers together.
 */
#ifndef PREFETCH_SCAN_STATEMENT_ALLOWANCE_H
#define PREFETCH_SCAN_STATEMENT_ALLOWANCE_H

extern int64 statement_allowance_left(void);
extern void	 statement_allowance_spend(int blocks);
extern void	 statement_allowance_note_use(bool was_spent);

#endif
