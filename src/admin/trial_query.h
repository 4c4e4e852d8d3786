/*
 * trial_query.h
 *	  The statement that a user asks to have measured: its checks and analysis.
 */
#ifndef PREFETCH_SCAN_TRIAL_QUERY_H
#define PREFETCH_SCAN_TRIAL_QUERY_H

#include "fmgr.h"
#include "nodes/pg_list.h"

typedef struct TrialQuery
{
	const char *caller; /* the SQL function's name, for messages */
	const char *text;
	List *trees; /* Query nodes; rules can make a write none, or several */
	bool  cold;
	bool  writes;
	bool  outdated; /* the extension has no params or writes yet */
} TrialQuery;

/*
 * Check the caller's rights and analyse the statement.  The SQL function's
 * arguments begin with query and cold, and end with params and writes, except
 * in the three-argument prefetch_scan_compare().
 */
extern TrialQuery trial_query_from_call(FunctionCallInfo fcinfo);

/* Raise the error for a write that the caller has not asked for. */
extern void trial_query_refuse_write(const TrialQuery *query, const char *what);

#endif
