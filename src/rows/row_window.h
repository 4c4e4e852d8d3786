/*
 * row_window.h
 *	  Keeps a node's next rows in hand, with their probes under way.
 */
#ifndef PREFETCH_SCAN_ROW_WINDOW_H
#define PREFETCH_SCAN_ROW_WINDOW_H

#include "query/hints.h"
#include "rows/filter_gate.h"
#include "rows/key_source.h"

typedef struct RowWindow RowWindow;

/* Where the rows come from, and who is told of them. */
typedef struct RowSupply
{
	Interceptor *interceptor;
	FilterGate	*gate; /* NULL for HOLD_OUTPUT */
	KeySource	*source;
	NodeHints	*hints;
	ReadPolicy	*policy;
	bool		 is_forced;
	int64		 rows_passed; /* in this execution, held or not */
} RowSupply;

typedef enum WindowResult
{
	WINDOW_ROW,
	WINDOW_NO_ROW, /* at the end, or paused by a search further up */
	WINDOW_CLOSED, /* it holds nothing, and looking ahead has ceased to pay */
} WindowResult;

extern RowWindow   *row_window_create(RowSupply *supply);
extern bool			row_window_note_miss(RowWindow *window);
extern void			row_window_add(RowWindow *window, const RowSlots *row);
extern WindowResult row_window_next(RowWindow *window, RowSlots *row);
extern void			row_window_pass_nothing(RowWindow *window);
extern void			row_window_release_pins(RowWindow *window);
extern void			row_window_clear(RowWindow *window);

#endif
