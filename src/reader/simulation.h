/*
 * simulation.h
 *	  A machine whose behaviour follows from a seed.  Only for observe.c.
 */
#ifndef PREFETCH_SCAN_SIMULATION_H
#define PREFETCH_SCAN_SIMULATION_H

extern void	 simulation_start(uint64 seed);
extern int64 simulation_first_age_ns(void);

/* How much has been added to each total since the last look. */
extern int64 simulation_time_ns(void);
extern int64 simulation_reads(void);
extern int64 simulation_input(void);
extern int64 simulation_sleeps(void);

extern bool simulation_errs(void);
extern bool simulation_has_idle_cpu(void);
extern int	simulation_amount(int most);

#endif
