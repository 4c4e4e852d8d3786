/*
 * copy_from.h
 *	  Look-ahead for COPY FROM.
 */
#ifndef PREFETCH_SCAN_COPY_FROM_H
#define PREFETCH_SCAN_COPY_FROM_H

extern void copy_from_init(void);

#endif
