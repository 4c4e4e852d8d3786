/*
 * trial_params.h
 *	  The values of $1, $2, ... in a statement from a log or pg_stat_statements.
 */
#ifndef PREFETCH_SCAN_TRIAL_PARAMS_H
#define PREFETCH_SCAN_TRIAL_PARAMS_H

#include "parser/parse_node.h"

/* A Const for each value in an array or a row.  Anything else is one value. */
extern List *params_from_datum(Datum params, Oid type);

/* The highest n of any $n in the text, or 0. */
extern int params_needed(const char *text);

/* Whether a raw statement is a SELECT, INSERT, UPDATE, DELETE or MERGE. */
extern bool params_can_be_in(const Node *statement);

/* Like pg_parse_query(), but allows $n wherever a string constant may stand. */
extern List *params_parse_query(const char *text);

/* A ParserSetupHook that puts the list's nth Const in the place of $n. */
extern void params_setup_parser(ParseState *parser, void *values);

#endif
