/*
 * slot_copy.h
 *	  Copies a row so that its reader cannot tell.
 */
#ifndef PREFETCH_SCAN_SLOT_COPY_H
#define PREFETCH_SCAN_SLOT_COPY_H

#include "executor/tuptable.h"

extern Size			   size_of_slot_copy(const TupleTableSlot *slot);
extern TupleTableSlot *copy_slot(TupleTableSlot *slot);

#endif
