/*
 * module.c
 *	  The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "admin/activation.h"
#include "settings.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	settings_init();
	activation_init();
}
