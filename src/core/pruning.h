/*
 * pruning.h
 *	  Prunes an Append's partitions by a private copy of its steps.
 */
#ifndef PREFETCH_SCAN_PRUNING_H
#define PREFETCH_SCAN_PRUNING_H

#include "nodes/execnodes.h"

typedef struct Pruning Pruning;

/*
 * NULL unless the node prunes as it runs.  The callback is given each comparing
 * step of the copy, and has to replace its expressions with Consts.
 */
extern Pruning *pruning_copy(const PlanState *append,
							 void (*replace)(void				  *argument,
											 PartitionPruneStepOp *step),
							 void *argument);

/* The numbers of the children that the Consts' present values leave. */
extern Bitmapset *pruning_survivors(Pruning *pruning);

#endif
