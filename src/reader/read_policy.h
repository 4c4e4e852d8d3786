/*
 * read_policy.h
 *	  Tells a source of look-ahead whether its blocks come from a device.
 */
#ifndef PREFETCH_SCAN_READ_POLICY_H
#define PREFETCH_SCAN_READ_POLICY_H

#include "utils/relcache.h"

#include "reader/controller.h"

/* One may serve several block readers. */
typedef struct ReadPolicy ReadPolicy;

extern int read_depth(Relation relation);

/* For every source of look-ahead. */
extern bool		   read_policy_can_wait(void);
extern ReadPolicy *read_policy_create(Relation relation);
extern void		   read_policy_note_miss(ReadPolicy *policy);
extern bool	 read_policy_expect_misses(ReadPolicy *policy, Relation relation);
extern void	 read_policy_assume_misses(ReadPolicy *policy);
extern bool	 read_policy_looks_ahead(const ReadPolicy *policy);
extern int64 read_policy_saved_us(const ReadPolicy *policy);
extern int64 read_policy_latency_us(const ReadPolicy *policy);
extern int64 read_policy_hints_per_read(const ReadPolicy *policy);

/* For index scans, which alone announce enough blocks for the I/O workers. */
extern void read_policy_allow_offload(ReadPolicy *policy);
extern void read_policy_note_rescan(ReadPolicy *policy);

/* For the block reader. */
extern int		read_policy_add_relation(ReadPolicy *policy, Relation relation);
extern ReadMode read_policy_mode(const ReadPolicy *policy);
extern bool		read_policy_advises(const ReadPolicy *policy);
extern bool	   read_policy_trusts_kernel(ReadPolicy *policy, Relation relation);
extern RunPlan read_policy_plan_run(ReadPolicy *policy, Relation relation,
									WalkDetector *walks, RunRequest request);
extern bool	   read_policy_advise(ReadPolicy *policy, Relation relation,
								  const RunPlan *plan);
extern void	   read_policy_note_arrival(ReadPolicy *policy, Relation relation,
										Arrival arrival);
extern bool	   read_policy_admits_read(ReadPolicy *policy, Relation relation);
extern ReadNumber read_policy_note_started(ReadPolicy *policy,
										   Relation relation, int64 now_us);
extern void	 read_policy_note_finished(ReadPolicy *policy, Relation relation,
									   ReadNumber read, int64 started_us);
extern int64 read_policy_finished_through_us(ReadPolicy *policy,
											 Relation	 relation);

#endif
