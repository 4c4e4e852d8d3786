/*
 * process_usage.h
 *	  What the operating system tells of this process and of the machine.
 */
#ifndef PREFETCH_SCAN_PROCESS_USAGE_H
#define PREFETCH_SCAN_PROCESS_USAGE_H

/* Running totals. */
typedef struct ProcessUsage
{
	int64 input;  /* ru_inblock */
	int64 sleeps; /* ru_nvcsw */
} ProcessUsage;

extern ProcessUsage process_usage_now(void);
extern ProcessUsage process_usage_before_recent_reads(void);
extern bool			machine_has_idle_cpu(void);

#endif
