/*
 * run.h
 *	  Tells nodes about the ExecutorRun() call that they are part of.
 */
#ifndef PREFETCH_SCAN_RUN_H
#define PREFETCH_SCAN_RUN_H

#include "nodes/execnodes.h"

typedef void (*RunCallback)(void *argument);

extern void	 run_init(void);
extern void	 run_listen(EState *estate, RunCallback before, RunCallback after,
						void *argument);
extern bool	 run_wants_all_rows(const EState *estate);
extern List *run_path_to(const EState *estate, int plan_node_id);

#endif
