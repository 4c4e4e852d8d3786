/*
 * reasons.h
 *	  Says in plain words why a relation's blocks were not read ahead.
 */
#ifndef PREFETCH_SCAN_REASONS_H
#define PREFETCH_SCAN_REASONS_H

#include "utils/relcache.h"

#include "stats/tally.h"

extern const char *reasons_for(Relation relation, const RelationTally *tally);

#endif
