/*
 * probe.h
 *	  Index searches that only give hints, many of them under way at once.
 */
#ifndef PREFETCH_SCAN_PROBE_H
#define PREFETCH_SCAN_PROBE_H

#include "am/probe_ops.h"
#include "counters.h"
#include "reader/read_policy.h"

/* Index pages and table pages are read side by side. */
#define PROBE_LANES 2

extern bool probe_is_possible(Relation index, Relation heap);
extern bool probe_may_fail(const ProbeShape *shape);

extern ProbeSet	   *probe_set_create(ReadPolicy *policy, Counters *counters);
extern ProbeSet	   *probe_set_create_like(const ProbeSet *set);
extern ProbeTarget *probe_target_create(ProbeSet *set, const ProbeShape *shape);
extern void			probe_group_init(ProbeSet *set, ProbeGroup *group,
									 MemoryContext memory);
extern void			probe_begin(ProbeTarget *target, ProbeGroup *group,
								int max_matches);

/* Is given each visible match that has out-of-line values, and may begin probes. */
typedef void (*RowFollower)(void *argument, ProbeGroup *group, HeapTuple row);

extern void probe_target_follow_rows(ProbeTarget *target, Snapshot snapshot,
									 RowFollower follower, void *argument);

extern bool probe_set_has_arrival(ProbeSet *set);
extern bool probe_set_has_room(const ProbeSet *set);
extern void probe_set_wait(ProbeSet *set);
extern void probe_set_release_pins(ProbeSet *set);
extern void probe_set_reset(ProbeSet *set);

static inline bool
probe_group_is_done(const ProbeGroup *group)
{
	return group->blocks_awaited == 0;
}

#endif
