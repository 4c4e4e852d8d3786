/*
 * map_cache.h
 *	  Reads the visibility map once per block per leaf.
 *
 * "All-visible" holds for a TID only if the map was read after the TID was read
 * from its leaf, and while that leaf was pinned.  An answer from before may
 * predate the row's uncommitted insertion; one from after may follow a VACUUM
 * that removed the row.
 */
#ifndef PREFETCH_SCAN_MAP_CACHE_H
#define PREFETCH_SCAN_MAP_CACHE_H

#include "access/visibilitymap.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "counters.h"

#define MAP_CACHE_SIZE 128

typedef struct VisibilityMap
{
	Relation  heap;
	Buffer	  buffer;
	Counters *counters;
} VisibilityMap;

typedef struct MapAnswer
{
	uint64		leaf_read;
	BlockNumber block;
	bool		all_visible;
} MapAnswer;

typedef struct MapCache
{
	uint64	  leaf_read; /* numbers the leaf reads, from 1 */
	MapAnswer answers[MAP_CACHE_SIZE];
} MapCache;

static inline bool
visibility_map_test(VisibilityMap *map, BlockNumber block)
{
	map->counters->map_checks++;
	return VM_ALL_VISIBLE(map->heap, block, &map->buffer);
}

static inline void
visibility_map_release(VisibilityMap *map)
{
	if (map->buffer != InvalidBuffer)
		ReleaseBuffer(map->buffer);
	map->buffer = InvalidBuffer;
}

static inline void
map_cache_forget(MapCache *cache)
{
	cache->leaf_read++;
}

static inline bool
map_cache_test(MapCache *cache, VisibilityMap *map, BlockNumber block)
{
	MapAnswer *answer = &cache->answers[block % MAP_CACHE_SIZE];

	if (answer->block != block || answer->leaf_read != cache->leaf_read)
		*answer = (MapAnswer){cache->leaf_read, block,
							  visibility_map_test(map, block)};
	return answer->all_visible;
}

#endif
