/*
 * guarded_io.h
 *	  Loads blocks that the query may never need, without failing on bad ones.
 */
#ifndef PREFETCH_SCAN_GUARDED_IO_H
#define PREFETCH_SCAN_GUARDED_IO_H

#include "storage/read_stream.h"
#include "utils/resowner.h"

typedef struct GuardedIO
{
	Relation				relation;
	MemoryContext			context;
	ReadStreamBlockNumberCB next_block;
	void				   *next_block_arg;
	bool					failed; /* met a bad block; loads nothing further */

	/* The rest is private. */
	ResourceOwner owner;
	ReadStream	 *stream;
	BlockNumber	  block;
	Buffer		  buffer;
} GuardedIO;

extern bool reads_have_side_effects(void);

/* The buffers returned are not pinned.  InvalidBuffer means failure. */
extern bool	  guarded_io_can_stream(const GuardedIO *io, int pins);
extern Buffer guarded_io_stream_next(GuardedIO *io, BlockNumber *block);
extern Buffer guarded_io_load(GuardedIO *io, BlockNumber block);
extern void	  guarded_io_close(GuardedIO *io);

#endif
