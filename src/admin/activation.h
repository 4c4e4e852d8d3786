/*
 * activation.h
 *	  Whether the loaded library should act in this connection.
 */
#ifndef PREFETCH_SCAN_ACTIVATION_H
#define PREFETCH_SCAN_ACTIVATION_H

extern void activation_init(void);

/* Call within a transaction.  Reads no catalog unless one has changed. */
extern bool activation_is_on(void);

#endif
