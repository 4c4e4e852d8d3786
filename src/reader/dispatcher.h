/*
 * dispatcher.h
 *	  Starts the reads for a block reader's requests.
 */
#ifndef PREFETCH_SCAN_DISPATCHER_H
#define PREFETCH_SCAN_DISPATCHER_H

#include "counters.h"
#include "reader/distance.h"
#include "reader/read_policy.h"
#include "reader/recent_blocks.h"
#include "reader/request_window.h"

/* What a block reader shares with its dispatcher. */
typedef struct ReadRequests
{
	Relation	  relation;
	BlockNumber	  relation_size; /* it has at least so many blocks */
	ReadPolicy	 *policy;
	ReadCounters *counters;
	int			  depth;
	RequestWindow window;
	RecentBlocks  recent;
	WalkDetector  walks;
	int64	  max_lead; /* blocks that may be needed beyond those requested */
	bool	  limits_waste;
	bool	  kernel_leads; /* the latest run was left to its read-ahead */
	Allowance allowance;
} ReadRequests;

typedef struct Dispatcher Dispatcher;

extern Dispatcher *dispatcher_create(MemoryContext context,
									 ReadRequests *requests);
extern bool		   dispatcher_is_busy(const Dispatcher *dispatcher);
extern void		   dispatcher_start(Dispatcher *dispatcher);
extern void dispatcher_start_request(Dispatcher *dispatcher, Request *request);
extern void dispatcher_await(Dispatcher *dispatcher, const Request *request);
extern void dispatcher_retire(Dispatcher *dispatcher, Request *request);
extern void dispatcher_release_pins(Dispatcher *dispatcher);
extern void dispatcher_reset(Dispatcher *dispatcher);

#endif
