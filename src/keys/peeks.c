/*
 * peeks.c
 *	  The coming rows that a forecast has begun probes for, and their memory.
 *
 * A peek is small when it begins, and grows as its pages arrive.  Its memory is
 * freed when its probes are done, and it keeps its place until its row is passed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "keys/peeks.h"
#include "tuning.h"

/* A row queue may take the other half.  The least work_mem still allows a few rows. */
static inline Size
memory_limit(void)
{
	return (Size) work_mem * 1024 / 2 + FREE_BLOCKS * 2 * BLCKSZ;
}

/* At first, a peek's memory is expected to double until it has a block of full size. */
static inline int64
usual_bytes(const PeekList *list)
{
	return list->usual_bytes ? list->usual_bytes : 2 * ALLOCSET_SMALL_MAXSIZE;
}

/* For another.  Half of the memory is for peeks that turn out larger than usual. */
bool
peeks_have_room(const PeekList *list, Size other_bytes)
{
	Size expected = (Size) usual_bytes(list) * dclist_count(&list->unfinished);

	return dclist_count(&list->peeks) < MAX_KEYS_AHEAD &&
		   Max(list->bytes, expected) + other_bytes < memory_limit() / 2;
}

static void
measure(Peek *peek)
{
	Size bytes = MemoryContextMemAllocated(peek->row.memory, false);

	peek->list->bytes += bytes - peek->bytes;
	peek->bytes = bytes;
}

void
peek_free_rows(Peek *peek)
{
	if (peek->row.memory == NULL)
		return;
	dclist_delete_from(&peek->list->unfinished, &peek->in_unfinished);
	MemoryContextDelete(peek->row.memory);
	peek->row.memory = NULL;
	peek->list->bytes -= peek->bytes;
	peek->bytes = 0;
}

/* Its memory is still in use by the caller, so it only goes to the front. */
static void
note_finished(ProbeGroup *group)
{
	Peek	 *peek = peek_of(group);
	PeekList *list = peek->list;

	measure(peek);
	list->usual_bytes = usual_bytes(list) +
						((int64) peek->bytes - usual_bytes(list)) / SAMPLE_SIZE;
	dclist_move_head(&list->unfinished, &peek->in_unfinished);
}

void
peeks_free_finished(PeekList *list)
{
	while (!dclist_is_empty(&list->unfinished))
	{
		Peek *peek = dclist_head_element(Peek, in_unfinished,
										 &list->unfinished);

		if (!probe_group_is_done(&peek->group))
			break;
		peek_free_rows(peek);
	}
}

/* Returns false, and leaves it out, if it has begun no probe. */
bool
peek_join_list(Peek *peek)
{
	PeekList *list = peek->list;

	if (peek->row.blocks == 0)
	{
		list->bytes -= peek->bytes;
		return false;
	}
	list->next_number += peek->rows;
	dclist_push_tail(&list->peeks, &peek->link);
	dclist_push_tail(&list->unfinished, &peek->in_unfinished);
	peek->group.on_done = note_finished;
	measure(peek);
	return true;
}

/*
 * May more rows be made from this one?  If it leads to too many, the rows after
 * it are too far off, and the scans that find those rows are better sources.
 */
bool
peek_may_grow(Peek *peek)
{
	PeekList *list = peek->list;

	peeks_free_finished(list);
	measure(peek);
	if (peek->bytes > memory_limit() / 2 ||
		peek->row.blocks > MAX_PENDING_BLOCKS)
		list->is_too_coarse = true;
	return !list->is_too_coarse &&
		   (peek == peeks_oldest(list) || list->bytes < memory_limit());
}

void
peek_remove(Peek *peek)
{
	dclist_delete_from(&peek->list->peeks, &peek->link);
	peek_free_rows(peek);
	pfree(peek);
}

/* If their rows are peeked at again, they get the same numbers. */
void
peeks_forget(PeekList *list)
{
	list->next_number = peeks_current_number(list);
	while (peeks_oldest(list))
		peek_remove(peeks_oldest(list));
}
