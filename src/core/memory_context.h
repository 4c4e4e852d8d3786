/*
 * memory_context.h
 *	  What we read of a memory context's header.
 */
#ifndef PREFETCH_SCAN_MEMORY_CONTEXT_H
#define PREFETCH_SCAN_MEMORY_CONTEXT_H

#include "utils/memutils.h"

static inline bool
context_is_unused(MemoryContext context)
{
	return context->isReset && context->firstchild == NULL;
}

/* The argument of the latest reset callback that has this function, or NULL. */
static inline void *
context_callback_argument(MemoryContext					context,
						  MemoryContextCallbackFunction function)
{
	for (const MemoryContextCallback *callback = context->reset_cbs; callback;
		 callback = callback->next)
	{
		if (callback->func == function)
			return callback->arg;
	}
	return NULL;
}

#endif
