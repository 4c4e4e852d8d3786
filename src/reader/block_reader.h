/*
 * block_reader.h
 *	  Reads one relation's blocks ahead of their use.
 */
#ifndef PREFETCH_SCAN_BLOCK_READER_H
#define PREFETCH_SCAN_BLOCK_READER_H

#include "storage/block.h"
#include "storage/buf.h"
#include "utils/relcache.h"

#include "counters.h"
#include "reader/read_policy.h"

typedef struct BlockReader BlockReader;

/* Who keeps down the reads that an early stop wastes? */
typedef enum WasteLimit
{
	LIMITED_BY_READER,
	LIMITED_BY_CALLER,
} WasteLimit;

extern BlockReader *block_reader_create(Relation relation, ReadPolicy *policy,
										WasteLimit	  limit,
										ReadCounters *counters);

/* What a caller may know of the blocks before and after its requests. */
extern void block_reader_take_over(BlockReader *reader, BlockNumber read_last);
extern void block_reader_limit_waste(BlockReader *reader, WasteLimit limit);
extern void block_reader_limit_sweeps(BlockReader *reader, int64 max_lead);

/* Announcing blocks. */
extern int	 block_reader_room(const BlockReader *reader);
extern int	 block_reader_pending(const BlockReader *reader);
extern bool	 block_reader_is_busy(const BlockReader *reader);
extern bool	 block_reader_is_free(const BlockReader *reader, BlockNumber block);
extern int64 block_reader_started_us(const BlockReader *reader,
									 BlockNumber		block);
extern bool	 block_reader_is_due(const BlockReader *reader, BlockNumber block);
extern bool	 block_reader_is_under_way(const BlockReader *reader,
									   BlockNumber		  block);
extern Buffer block_reader_request(BlockReader *reader, BlockNumber block);
extern void	  block_reader_start(BlockReader *reader);

/* Using them. */
extern Buffer block_reader_read(BlockReader *reader, BlockNumber block,
								Buffer hint);
extern Buffer block_reader_try_read(BlockReader *reader, BlockNumber block);

/* Or, if other code reads them. */
extern void block_reader_await(BlockReader *reader, BlockNumber block);
extern void block_reader_note_wait(BlockReader *reader, BlockNumber block,
								   int64 since_us);
extern void block_reader_retire(BlockReader *reader, BlockNumber block,
								bool used);

/* Giving up. */
extern void block_reader_release_pins(BlockReader *reader);
extern void block_reader_reset(BlockReader *reader);

#endif
