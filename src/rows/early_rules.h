/*
 * early_rules.h
 *	  Whether a node's rows may be taken early at all, and which of them.
 */
#ifndef PREFETCH_SCAN_EARLY_RULES_H
#define PREFETCH_SCAN_EARLY_RULES_H

#include "rows/key_source.h"

typedef struct EarlyRules
{
	const char *obstacle;	  /* why no row may be taken early, or NULL */
	const char *only_certain; /* why none that may not be needed, or NULL */
	Bitmapset  *params;		  /* whose InitPlans have to have run */
} EarlyRules;

extern EarlyRules early_rules_for(PlanState *node, const KeySource *source);

#endif
