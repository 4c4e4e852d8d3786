/*
 * pgvector.h
 *	  Recognises pgvector's functions.
 *
 * They have no fixed OIDs, and other extensions use the same names.  The library
 * and the symbol identify the code itself.
 */
#ifndef PREFETCH_SCAN_PGVECTOR_H
#define PREFETCH_SCAN_PGVECTOR_H

#include "fmgr.h"

/* Returns the C symbol, palloc'd, or NULL if the function is not pgvector's. */
static inline char *
pgvector_symbol(Oid function)
{
	const char *separator;
	char	   *library;
	char	   *symbol;
	bool		is_pgvector;

	if (!OidIsValid(function))
		return NULL;
	fmgr_symbol(function, &library, &symbol);
	if (library == NULL)
		return NULL;
	separator = last_dir_separator(library);
	is_pgvector = strcmp(separator ? separator + 1 : library, "vector") == 0;
	pfree(library);
	if (is_pgvector)
		return symbol;
	pfree(symbol);
	return NULL;
}

#endif
