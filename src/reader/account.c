/*
 * account.c
 *	  What a statement's look-ahead for keys has cost, and what it has saved.
 *
 * A page that is loaded for a coming row is pending until the statement has
 * passed that row.  By then someone has pinned it again, which raises its usage
 * count, or it was wasted.  Two rules rest on that.
 *
 * Pages.  Those that are only guessed at may be pending up to a starting
 * allowance, plus a share of the pages that the statement has really needed.
 * A purpose whose pages keep being wasted gets no more but for a rare trial.
 *
 * Time.  A read from the device is credited with its latency, and loses the
 * credit if it is wasted.  Our CPU time is debited.  Look-ahead goes on while
 * the balance is not negative, and a small share of the time that passes pays
 * for the next attempt.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "portability/instr_time.h"

#include "core/buffer_usage.h"
#include "reader/account.h"
#include "reader/observe.h"
#include "settings.h"
#include "tuning.h"

typedef struct LoadedPage
{
	pairingheap_node link;
	PageClaim		 claim;
	int64			 order; /* of its arrival */
	BufferUsageMark	 mark;
	ReadCounters	*counters; /* in which it counts as used, or NULL */
} LoadedPage;

void
account_init(Account *account, MemoryContext memory, Relation deepest,
			 int64 reads_before)
{
	*account = (Account){memory, deepest, .reads_seen = reads_before};
}

static inline int64
latency_ns(const Account *account)
{
	return read_policy_latency_us(account->policy) * NS_PER_US;
}

/* Keeping little of what was saved ends look-ahead soon in a cached stretch. */
static void
credit(Account *account, int64 amount_ns)
{
	account->balance_ns = Min(account->balance_ns + amount_ns,
							  PATIENCE_MISSES * latency_ns(account));
}

static void
create_policy(Account *account)
{
	MemoryContext caller = MemoryContextSwitchTo(account->memory);

	account->policy = read_policy_create(account->deepest);
	account->paid_until_us = clock_us();
	MemoryContextSwitchTo(caller);
}

/* Takes in the statement's own reads.  Returns whether to look ahead. */
bool
account_note_misses(Account *account)
{
	int64 misses = observed_reads() - account->own_reads - account->reads_seen;
	int64 now_us;

	account->reads_seen += misses;
	account->needed += misses;
	if (account->policy == NULL && read_policy_can_wait())
		return false;
	if (account->policy == NULL)
		create_policy(account);

	for (int i = 0; i < Min(misses, CHECK_INTERVAL); i++)
		read_policy_note_miss(account->policy);
	if (!read_policy_looks_ahead(account->policy))
		return false;

	/* The other half of what may be risked goes into watching for misses. */
	now_us = clock_us();
	credit(account, (now_us - account->paid_until_us) * NS_PER_US /
						(2 * TIME_AT_RISK_DIVISOR));
	account->paid_until_us = now_us;
	return account_is_solvent(account);
}

/* There has been no miss, but there is reason to think that there will be. */
void
account_expect_misses(Account *account)
{
	if (account->policy == NULL)
		create_policy(account);
	read_policy_assume_misses(account->policy);
}

bool
account_is_solvent(const Account *account)
{
	return prefetch_scan_force_lookahead ||
		   (account->balance_ns >= 0 &&
			read_policy_looks_ahead(account->policy));
}

/* Stock would have waited for this page, and the usual share of that time may be risked. */
void
account_note_scans_read(Account *account)
{
	account->granted_ns += latency_ns(account) / TIME_AT_RISK_DIVISOR;
}

/*
 * Look-ahead has taken this much time, which is reduced by what it was granted.
 * Returns whether it has started a read.
 */
bool
account_charge(Account *account, int64 *time_ns)
{
	int64 saved_us = read_policy_saved_us(account->policy) - account->saved_us;

	account->saved_us += saved_us;
	*time_ns -= account->granted_ns;
	account->granted_ns = 0;
	credit(account, saved_us * NS_PER_US - *time_ns);
	return saved_us > 0;
}

/* For the cost of setting up, which says nothing of what the next rows cost. */
void
account_forgive(Account *account)
{
	account->balance_ns = Max(account->balance_ns, 0);
}

static int
due_sooner(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
	const LoadedPage *left = (const LoadedPage *) a;
	const LoadedPage *right = (const LoadedPage *) b;

	if (left->claim.due != right->claim.due)
		return left->claim.due < right->claim.due ? 1 : -1;
	return left->order < right->order ? 1 : -1;
}

void
ledger_init(Ledger *ledger, Account *account)
{
	*ledger = (Ledger){account, .loaded = {due_sooner}};
}

/* How many more such pages may be pending? */
int64
ledger_room(const Ledger *ledger, const PageClaim *claim)
{
	const Account *account = ledger->account;
	int64		   tolerated = account->needed / WASTE_DIVISOR;

	/* They have to stay in shared buffers until their turn. */
	int64 room = Min(MAX_PENDING_BLOCKS, NBuffers / CACHE_SHARE_DIVISOR) -
				 ledger->pending;

	if (claim->is_sure)
		return room;
	return Min(room, GUESSED_PAGES_AT_START +
						 (claim->is_certain ? account->needed : tolerated) -
						 Max(account->wasted - tolerated, 0) -
						 account->guessed);
}

Permission
ledger_permits(const Ledger *ledger, const PageClaim *claim)
{
	const Account	*account = ledger->account;
	const UseRecord *record = claim->record;

	if (record->wasted > FREE_BLOCKS + record->used / WASTE_DIVISOR &&
		account->wasted + record->pending >=
			account->needed / (record->wasted > record->used ? CHECK_INTERVAL :
															   WASTE_DIVISOR))
		return READ_NEVER;
	return ledger_room(ledger, claim) > 0 ? READ_NOW : READ_LATER;
}

static void
count_pending(Ledger *ledger, const PageClaim *claim, int change)
{
	ledger->pending += change;
	claim->record->pending += change;
	if (!claim->is_sure)
	{
		ledger->guessed += change;
		ledger->account->guessed += change;
	}
	Assert(ledger->pending >= ledger->guessed && ledger->guessed >= 0);
}

/* ledger_add_page() has to follow. */
void
ledger_add_request(Ledger *ledger, const PageClaim *claim)
{
	count_pending(ledger, claim, 1);
}

static void
note_use(Account *account, const LoadedPage *page)
{
	page->claim.record->used++;
	account->needed++;
}

static void
note_waste(Account *account, const LoadedPage *page)
{
	page->claim.record->wasted++;
	account->wasted++;
	if (page->counters)
		page->counters->used--;

	/* The read itself, and any wait for it, is bounded by the rule for pages. */
	credit(account, -Min(latency_ns(account), Max(account->balance_ns, 0)));
}

/* A requested page has arrived and is pinned; with no buffer, it was given up. */
void
ledger_add_page(Ledger *ledger, const PageClaim *claim, Buffer buffer,
				ReadCounters *counters)
{
	LoadedPage *page;

	if (buffer == InvalidBuffer)
	{
		note_waste(ledger->account, &(LoadedPage){.claim = *claim});
		count_pending(ledger, claim, -1);
		return;
	}
	page = MemoryContextAlloc(ledger->account->memory, sizeof(LoadedPage));
	*page = (LoadedPage){.claim = *claim,
						 .order = ledger->arrivals++,
						 .mark = buffer_usage_mark(buffer),
						 .counters = counters};
	pairingheap_add(&ledger->loaded, &page->link);
}

/* Judges the pages that are due before "row", or all, and any used ones that follow. */
static void
judge_pages(Ledger *ledger, int64 row, bool judges_all)
{
	while (!pairingheap_is_empty(&ledger->loaded))
	{
		LoadedPage *page = (LoadedPage *) pairingheap_first(&ledger->loaded);
		bool		is_past = page->claim.due < row;

		if (observed_fact(buffer_was_used_since(&page->mark)) ||
			(is_past && page->claim.record->assumes_use))
			note_use(ledger->account, page);
		else if (is_past || judges_all)
			note_waste(ledger->account, page);
		else
			break;

		count_pending(ledger, &page->claim, -1);
		pfree(pairingheap_remove_first(&ledger->loaded));
	}
}

/* The statement is at the row with this number. */
void
ledger_settle(Ledger *ledger, int64 row)
{
	judge_pages(ledger, row, false);
}

/* The statement has stopped before the row with this number. */
void
ledger_close(Ledger *ledger, int64 row)
{
	judge_pages(ledger, row, true);
}
