/*
 * activation.h
 *	  Whether the loaded library should act in this connection.
 */
#ifndef PREFETCH_SCAN_ACTIVATION_H
#define PREFETCH_SCAN_ACTIVATION_H

#include "nodes/plannodes.h"

extern void activation_init(void);

/* Call within a transaction.  Reads no catalog unless one has changed. */
extern bool activation_is_on(void);

/*
 * Likewise, and was the statement planned with prefetch_scan.enabled on, hints
 * included?  Ask once it has been planned.
 */
extern bool activation_covers(const PlannedStmt *statement);

#endif
