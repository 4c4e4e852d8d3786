/*
 * write_rules.h
 *	  Whether a write's input may run ahead of the rows that are written.
 */
#ifndef PREFETCH_SCAN_WRITE_RULES_H
#define PREFETCH_SCAN_WRITE_RULES_H

#include "nodes/execnodes.h"

typedef struct WriteRules
{
	const char *obstacle; /* why it may not, or NULL */

	/* Whether anything that runs between two rows matters, and its traits that do. */
	bool is_sensitive;
	int	 clashing_traits;
} WriteRules;

extern WriteRules  write_rules_for(ModifyTableState *node);
extern const char *write_rules_check_table(const WriteRules *rules,
										   EState *estate, Relation table);
extern const char *write_rules_check_init_plans(const ModifyTableState *node);

#endif
