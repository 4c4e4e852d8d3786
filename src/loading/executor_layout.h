/*
 * executor_layout.h
 *	  Checks that the executor's states are those we were built for.
 */
#ifndef PREFETCH_SCAN_EXECUTOR_LAYOUT_H
#define PREFETCH_SCAN_EXECUTOR_LAYOUT_H

/* A part of server_layout_check(), in its memory context and resource owner. */
extern void executor_layout_check(void);

#endif
