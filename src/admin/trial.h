/*
 * trial.h
 *	  One timed run of a user's query that leaves nothing behind.
 */
#ifndef PREFETCH_SCAN_TRIAL_H
#define PREFETCH_SCAN_TRIAL_H

#include "admin/digest.h"
#include "admin/survey.h"
#include "admin/trial_query.h"

typedef struct Trial
{
	double	   milliseconds; /* planning and execution */
	int64	   blocks_read;	 /* into shared buffers, by workers too */
	PlanSurvey survey;
	List	  *tallies; /* only from trial_run_tallied() */
	Digest	   result;
} Trial;

/* Run the query in the active snapshot, with prefetch_scan.enabled as given. */
extern Trial trial_run(const TrialQuery *query, bool enabled);

/*
 * The same, but slower.  It adds a RelationTally for each relation accessed, and
 * completes the survey with those that are not in the plan, other than catalogs.
 */
extern Trial trial_run_tallied(const TrialQuery *query, bool enabled);

#endif
