/*
 * account.h
 *	  What a statement's look-ahead for keys has cost, and what it has saved.
 */
#ifndef PREFETCH_SCAN_ACCOUNT_H
#define PREFETCH_SCAN_ACCOUNT_H

#include "lib/pairingheap.h"
#include "storage/block.h"
#include "storage/buf.h"

#include "counters.h"
#include "reader/read_policy.h"

/* How the pages fared that were loaded for one purpose, such as one join. */
typedef struct UseRecord
{
	int64 used;
	int64 wasted;
	int64 pending;	   /* requested, and not judged yet */
	bool  assumes_use; /* its pages are needed too late for anyone to check */
} UseRecord;

/* One for each statement. */
typedef struct Account
{
	MemoryContext memory;
	Relation
		deepest; /* of the statement's tables, by their tablespaces' depth; or NULL */
	ReadPolicy *policy;	   /* NULL until a miss counts */
	int64		own_reads; /* of observed_reads(), those made for hints */

	/* For account.c alone. */
	int64 reads_seen; /* observed_reads(), less own_reads */
	int64 needed;	  /* pages: read on demand, or read early and used */
	int64 wasted;	  /* pages */
	int64 guessed;	  /* pending pages that are not sure to be used */
	int64 balance_ns;
	int64 saved_us; /* the policy's total, as of the last entry */
	int64 paid_until_us;
	int64 granted_ns; /* since the last charge */
} Account;

extern void account_init(Account *account, MemoryContext memory,
						 Relation deepest, int64 reads_before);
extern bool account_note_misses(Account *account);
extern void account_expect_misses(Account *account);
extern bool account_is_solvent(const Account *account);
extern void account_note_scans_read(Account *account);
extern bool account_charge(Account *account, int64 *time_ns);
extern void account_forgive(Account *account);

/* What is known of a page when it is requested. */
typedef struct PageClaim
{
	UseRecord *record;
	int64	   due;		   /* the number of the row that has to use it */
	bool	   is_certain; /* the statement will get to that row */
	bool	   is_sure;	   /* and the row will need the page */
} PageClaim;

/* The pages that one forecast has requested, until they are judged. */
typedef struct Ledger
{
	Account	   *account;
	int			pending;
	int			guessed;
	int64		arrivals;
	pairingheap loaded; /* those that are due first, first */
} Ledger;

typedef enum Permission
{
	READ_NOW,
	READ_LATER, /* once pending pages have been used */
	READ_NEVER,
} Permission;

extern void		  ledger_init(Ledger *ledger, Account *account);
extern int64	  ledger_room(const Ledger *ledger, const PageClaim *claim);
extern Permission ledger_permits(const Ledger *ledger, const PageClaim *claim);
extern void		  ledger_add_request(Ledger *ledger, const PageClaim *claim);
extern void		  ledger_add_page(Ledger *ledger, const PageClaim *claim,
								  Buffer buffer, ReadCounters *counters);
extern void		  ledger_settle(Ledger *ledger, int64 row);
extern void		  ledger_close(Ledger *ledger, int64 row);

#endif
