/*
 * toast_keys.h
 *	  The out-of-line values of held rows, as keys for their TOAST index.
 */
#ifndef PREFETCH_SCAN_TOAST_KEYS_H
#define PREFETCH_SCAN_TOAST_KEYS_H

#include "nodes/execnodes.h"

extern void toast_keys_attach(PlanState *node);

#endif
