/*
 * effects.h
 *	  Whether a statement may write.
 */
#ifndef PREFETCH_SCAN_EFFECTS_H
#define PREFETCH_SCAN_EFFECTS_H

#include "nodes/execnodes.h"

extern bool statement_may_write(EState *estate);

#endif
