/*
 * peeks.h
 *	  The coming rows that a forecast has begun probes for, and their memory.
 */
#ifndef PREFETCH_SCAN_PEEKS_H
#define PREFETCH_SCAN_PEEKS_H

#include "lib/ilist.h"

#include "am/probe.h"

/* It starts out zeroed. */
typedef struct PeekList
{
	dclist_head peeks;		   /* in the order of their rows */
	int64		next_number;   /* of the next row that gets probes */
	bool		is_too_coarse; /* one row has led to too many others */

	/* For peeks.c alone. */
	dclist_head
		  unfinished; /* and, in front, finished ones that have their memory */
	Size  bytes;
	int64 usual_bytes; /* of a finished peek; 0 before the first */
} PeekList;

/* One coming row, or several at consecutive positions. */
typedef struct Peek
{
	ProbeRow		 row;
	ProbeGroup		 group;
	struct Forecast *forecast;
	PeekList		*list;
	int				 most_rows;

	/* The source sets these. */
	int	  rows;		/* if more than one */
	int64 position; /* of the last */

	dlist_node link;

	/* For peeks.c alone. */
	dlist_node in_unfinished;
	Size	   bytes;
} Peek;

extern bool peeks_have_room(const PeekList *list, Size other_bytes);
extern void peeks_free_finished(PeekList *list);
extern void peeks_forget(PeekList *list);

extern bool peek_join_list(Peek *peek);
extern bool peek_may_grow(Peek *peek);
extern void peek_free_rows(Peek *peek);
extern void peek_remove(Peek *peek);

static inline Peek *
peek_of(const ProbeGroup *group)
{
	return (Peek *) group->row;
}

static inline Peek *
peeks_oldest(PeekList *list)
{
	return dclist_is_empty(&list->peeks) ?
			   NULL :
			   dclist_head_element(Peek, link, &list->peeks);
}

/* The number of the first row with probes that has not been passed. */
static inline int64
peeks_current_number(PeekList *list)
{
	return peeks_oldest(list) ? peeks_oldest(list)->row.number :
								list->next_number;
}

#endif
