/*
 * partition_keys.h
 *	  Makes the index searches of an Append's next children side by side.
 */
#ifndef PREFETCH_SCAN_PARTITION_KEYS_H
#define PREFETCH_SCAN_PARTITION_KEYS_H

#include "nodes/execnodes.h"

extern void partition_keys_attach(PlanState *node);

#endif
