/*
 * scan_listener.h
 *	  Gives control away from within a scan, whose filter may reject every row.
 */
#ifndef PREFETCH_SCAN_SCAN_LISTENER_H
#define PREFETCH_SCAN_SCAN_LISTENER_H

/* is_last_chance says that rows are to come for which there will be no call. */
typedef struct ScanListener
{
	void (*notify)(void *argument,
				   bool	 is_last_chance); /* NULL if there is none */
	void *argument;
} ScanListener;

static inline void
scan_listener_notify(const ScanListener *listener, bool is_last_chance)
{
	if (unlikely(listener->notify != NULL))
		listener->notify(listener->argument, is_last_chance);
}

#endif
