/*
 * routing.h
 *	  Finds the partition that a row belongs in.
 */
#ifndef PREFETCH_SCAN_ROUTING_H
#define PREFETCH_SCAN_ROUTING_H

#include "partitioning/partdefs.h"

#include "writes/table.h"

extern PartitionDesc partitions_of(Relation table);
extern Table		*route_row(Table *table, Row **row);

#endif
