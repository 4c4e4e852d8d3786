/*
 * trial.h
 *	  One timed run of a user's query that leaves nothing behind.
 */
#ifndef PREFETCH_SCAN_TRIAL_H
#define PREFETCH_SCAN_TRIAL_H

#include "admin/digest.h"
#include "admin/trial_query.h"

typedef struct Trial
{
	double milliseconds;   /* planning and execution */
	int64  blocks_read;	   /* into shared buffers, by workers too */
	int	   prefetch_nodes; /* the extension's nodes in the plan */
	List  *relations; /* OIDs of the tables and indexes that stock nodes scan */
	Digest result;
} Trial;

/* Run the query in the active snapshot, with prefetch_scan.enabled as given. */
extern Trial trial_run(const TrialQuery *query, bool enabled);

#endif
