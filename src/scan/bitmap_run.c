/*
 * bitmap_run.c
 *	  Follows a Bitmap Heap Scan from one rescan to the next.
 *
 * An Interceptor would hear of rescans too, but it costs a call for each row,
 * which a cached bitmap scan would notice.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "scan/bitmap_run.h"

static void
notice_rescan(Datum run)
{
	bitmap_run_stop((BitmapRun *) DatumGetPointer(run));
}

/* ExecReScan() runs the node's shutdown callbacks, each once, before anything else. */
void
bitmap_run_start(BitmapRun *run)
{
	Assert(!run->running);
	RegisterExprContextCallback(run->hints.node->ps_ExprContext, notice_rescan,
								PointerGetDatum(run));
	run->hints.counters.scans++;
	run->running = true;
}

void
bitmap_run_pause(BitmapRun *run)
{
	if (run->running && run->on_stop)
		run->on_stop(run->argument, false);
}

/* For a rescan, and for the end of the statement. */
void
bitmap_run_stop(BitmapRun *run)
{
	if (run->running && run->on_stop)
		run->on_stop(run->argument, true);
	run->running = run->looked_ahead = false;
	run->taken = 0;
}
