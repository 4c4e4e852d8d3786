/*
 * server_layout.h
 *	  Checks that the server's private structures are those we were built for.
 */
#ifndef PREFETCH_SCAN_SERVER_LAYOUT_H
#define PREFETCH_SCAN_SERVER_LAYOUT_H

/* Warns of the first difference that it finds. */
extern void server_layout_check(void);

extern bool server_layout_matches(void);

#endif
