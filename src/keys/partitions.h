/*
 * partitions.h
 *	  Which children of an Append a dry run would start.
 */
#ifndef PREFETCH_SCAN_PARTITIONS_H
#define PREFETCH_SCAN_PARTITIONS_H

#include "keys/peeked_row.h"

/* The row is one of the Append's stage.  Returns false if there is no telling. */
extern bool partitions_for(PeekedRow *row, List **children);

#endif
