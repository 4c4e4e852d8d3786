/*
 * gist_probe.h
 *	  The steps of a probe in a GiST index.
 */
#ifndef PREFETCH_SCAN_GIST_PROBE_H
#define PREFETCH_SCAN_GIST_PROBE_H

#include "am/probe_ops.h"

extern const ProbeOps gist_probe_ops;

#endif
