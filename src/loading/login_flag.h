/*
 * login_flag.h
 *	  Keeps standbys open to logins when the login trigger goes away.
 */
#ifndef PREFETCH_SCAN_LOGIN_FLAG_H
#define PREFETCH_SCAN_LOGIN_FLAG_H

#include "nodes/nodes.h"

/* Call for each utility statement. */
extern void login_flag_note_statement(const Node *statement);

#endif
