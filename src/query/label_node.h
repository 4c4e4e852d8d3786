/*
 * label_node.h
 *	  PrefetchJoinKeys, the line in EXPLAIN for the keys that a node looks up.
 */
#ifndef PREFETCH_SCAN_LABEL_NODE_H
#define PREFETCH_SCAN_LABEL_NODE_H

#include "query/query_state.h"

extern void label_nodes_add(QueryState *query);

#endif
