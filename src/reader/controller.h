/*
 * controller.h
 *	  Decides, from what a scan observes, how its missing blocks are read.
 */
#ifndef PREFETCH_SCAN_CONTROLLER_H
#define PREFETCH_SCAN_CONTROLLER_H

#include "reader/device.h"
#include "reader/walk.h"

typedef struct Controller Controller;

typedef enum ReadMode
{
	READ_ON_DEMAND, /* one at a time, as stock does */
	READ_OFFLOADED, /* the kernel has them: I/O workers copy some */
	READ_ADVISED,	/* the device has them: advise the kernel */
	READ_DIRECT_IO, /* advice is ignored: use a read stream */
	READ_FORCED,	/* for tests: advise and stream, even hits */
} ReadMode;

typedef struct ControllerSettings
{
	int	 depth;			/* effective_io_concurrency */
	int	 combine_limit; /* io_combine_limit */
	bool direct_io;
	bool force_lookahead;
	bool force_offload;
} ControllerSettings;

/* What the process has done since it was last looked at. */
typedef struct Activity
{
	bool  had_input; /* its input counter moved */
	int64 sleeps;	 /* voluntary context switches */
	int64 elapsed_us;
} Activity;

/* What the reader knows when it is about to start a run of adjacent blocks. */
typedef struct RunRequest
{
	BlockRange	run;
	int			known_blocks; /* requested and not yet used */
	int64		max_lead;	  /* the caller needs no more than so many others */
	BlockNumber relation_size;
} RunRequest;

/* With neither advice nor the stream, the run is read when it is needed. */
typedef struct RunPlan
{
	bool	   advised;
	BlockRange advice; /* the run, more than that, or nothing if it is swept */
	bool	   streamed;
	bool	   left_to_kernel;
	bool	   sequential;
	bool	   shows_latency; /* a wait for it would be a fair sample */
	int64	   worth_us;	  /* stock's wait for it, if it is not cached */
} RunPlan;

/* How long it took to obtain a requested block. */
typedef struct Arrival
{
	int64 wait_us;
	int64 age_us; /* since its read began; 0 unless that shows the latency */
	bool  slept;
	bool  left_to_kernel;

	/* If it came with a read of ours that was still taken to be in flight. */
	ReadNumber read;
	int64	   advised_us;
	int64	   now_us;
} Arrival;

extern Controller *controller_create(Device			   *device,
									 ControllerSettings settings);
extern void		   controller_use_device(Controller *controller, Device *device,
										 int depth);
extern void		   controller_allow_offload(Controller *controller);

/* Observations. */
extern bool controller_note_miss(Controller *controller);
extern bool controller_note_activity(Controller *controller, Activity activity);
extern void controller_note_spare_cpu(Controller *controller,
									  bool		  has_spare_cpu);
extern void controller_expect_misses(Controller *controller);
extern bool controller_note_advice(Controller *controller, const RunPlan *plan,
								   Activity before, Activity during);
extern void controller_note_arrival(Controller *controller, Arrival arrival);
extern void controller_note_rescan(Controller *controller);

/* Decisions. */
extern ReadMode controller_mode(const Controller *controller);
extern bool		controller_advises(const Controller *controller);
extern bool		controller_trusts_kernel(const Controller *controller);
extern RunPlan	controller_plan_run(Controller *controller, WalkDetector *walks,
									RunRequest request);
extern int64	controller_start_delay_us(const Controller *controller,
										  int64				statement_age_us);
extern int64	controller_latency_us(const Controller *controller);
extern int64	controller_hints_per_read(const Controller *controller);
extern int64	controller_saved_us(const Controller *controller);

#endif
