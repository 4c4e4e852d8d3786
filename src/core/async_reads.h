/*
 * async_reads.h
 *	  What we read of the state of asynchronous I/O, which 17 does not have.
 */
#ifndef PREFETCH_SCAN_ASYNC_READS_H
#define PREFETCH_SCAN_ASYNC_READS_H

#include "storage/bufmgr.h"

#if PG_VERSION_NUM >= 180000

#include "storage/aio.h"
#include "storage/aio_internal.h"

/* Is the backend gathering reads, to submit them together? */
#define reads_are_held_back() (pgaio_my_backend->in_batchmode)

/* Unlike WaitReadBuffers(), these do not ask how the read went, and so cannot fail. */
#define read_has_ended(read) pgaio_wref_check_done(&(read)->io_wref)
#define await_read(read) pgaio_wref_wait(&(read)->io_wref)

#else

#define read_has_ended(read) true
#define await_read(read) ((void) (read))

#endif
#endif
