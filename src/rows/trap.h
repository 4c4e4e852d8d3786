/*
 * trap.h
 *	  Catches the errors that bad data causes in built-in functions.
 */
#ifndef PREFETCH_SCAN_TRAP_H
#define PREFETCH_SCAN_TRAP_H

extern ErrorData *trap_data_error(void (*action)(void *), void *argument);

#endif
