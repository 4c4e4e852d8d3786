/*
 * toast_tables.h
 *	  Whether a statement reads a table that keeps much out of line.
 */
#ifndef PREFETCH_SCAN_TOAST_TABLES_H
#define PREFETCH_SCAN_TOAST_TABLES_H

#include "nodes/plannodes.h"

extern bool statement_may_read_toast(const PlannedStmt *statement);

#endif
