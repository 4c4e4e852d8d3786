/*
 * compat.h
 *	  The differences between PostgreSQL 17 and 18.
 */
#ifndef PREFETCH_SCAN_COMPAT_H
#define PREFETCH_SCAN_COMPAT_H

#include "executor/executor.h"
#include "storage/bufmgr.h"

static inline void
run_executor_to_end(QueryDesc *query)
{
#if PG_VERSION_NUM >= 180000
	ExecutorRun(query, ForwardScanDirection, 0);
#else
	ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

static inline void
evict_unpinned_buffer(Buffer buffer)
{
#if PG_VERSION_NUM >= 180000
	bool		flushed;

	EvictUnpinnedBuffer(buffer, &flushed);
#else
	EvictUnpinnedBuffer(buffer);
#endif
}

#endif
