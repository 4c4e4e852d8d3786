/*
 * survey.h
 *	  What a finished plan tells about the relations that it read.
 */
#ifndef PREFETCH_SCAN_SURVEY_H
#define PREFETCH_SCAN_SURVEY_H

#include "nodes/execnodes.h"

typedef struct PlanSurvey
{
	int	  prefetch_nodes; /* nodes that look ahead, ours or stock's */
	List *relations; /* OIDs of the tables and indexes that stock nodes scan */
} PlanSurvey;

/* Install the hooks that tell a running tally about every statement's plan. */
extern void survey_init(void);

/* Statements with this very string as their text are the user's own. */
extern void survey_set_user_statement(const char *text);

/* Add a plan to the survey, before ExecutorEnd(). */
extern void survey_plan(PlanState *root, PlanSurvey *survey);

#endif
