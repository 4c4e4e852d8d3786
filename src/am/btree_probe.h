/*
 * btree_probe.h
 *	  The steps of a probe in a B-tree.
 */
#ifndef PREFETCH_SCAN_BTREE_PROBE_H
#define PREFETCH_SCAN_BTREE_PROBE_H

#include "am/probe_ops.h"

extern const ProbeOps btree_probe_ops;

#endif
