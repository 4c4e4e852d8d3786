/*
 * tuplestores.h
 *	  Reads on in the tuplestores of a scan, without moving the scan.
 */
#ifndef PREFETCH_SCAN_TUPLESTORES_H
#define PREFETCH_SCAN_TUPLESTORES_H

#include "nodes/execnodes.h"

#include "keys/row.h"

/* For a Function Scan, a CTE Scan, a WorkTable Scan or a Named Tuplestore Scan. */
typedef struct StoreReader StoreReader;

extern StoreReader *store_reader_create(ScanState *scan);

/* Goes to the scan's next row.  Returns false if it cannot be read ahead now. */
extern bool store_reader_seek(StoreReader *reader);
extern Row *store_reader_next(StoreReader *reader);

/* Call before the scan is rescanned, which may free its stores. */
extern void store_reader_forget(StoreReader *reader);

#endif
