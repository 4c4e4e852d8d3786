/*
 * eligibility.h
 *	  Which index scans are replaced, and why the others are not.
 */
#ifndef PREFETCH_SCAN_ELIGIBILITY_H
#define PREFETCH_SCAN_ELIGIBILITY_H

#include "am/index_am.h"
#include "query/index_plan.h"

typedef struct Eligibility
{
	const char	  *objection; /* NULL if the scan is to be replaced */
	const IndexAm *am;		  /* NULL unless table and index are supported */
	bool		   single_row;
} Eligibility;

extern Eligibility judge_index_scan(const IndexPlan *plan);

#endif
