/*
 * routing.h
 *	  Finds the partition that a row belongs in.
 */
#ifndef PREFETCH_SCAN_ROUTING_H
#define PREFETCH_SCAN_ROUTING_H

#include "writes/burst.h"

extern Table *route_row(Table *table, Row **row);

#endif
