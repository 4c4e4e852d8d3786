/*
 * early_pull.h
 *	  Whether anyone could tell that a plan's rows were fetched early.
 */
#ifndef PREFETCH_SCAN_EARLY_PULL_H
#define PREFETCH_SCAN_EARLY_PULL_H

#include "nodes/plannodes.h"

/* From harmless to forbidding. */
typedef enum PullRisk
{
	PULL_IS_INVISIBLE,
	PULL_MAY_FAIL, /* so only for rows that will be needed */
	PULL_HAS_EFFECTS,
} PullRisk;

extern PullRisk expression_risk(Node *expression);
extern PullRisk pull_risk(const PlannedStmt *statement, Plan *plan);
extern bool		statement_has_effects(const PlannedStmt *statement);

#endif
