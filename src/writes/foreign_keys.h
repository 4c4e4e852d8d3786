/*
 * foreign_keys.h
 *	  The foreign keys that writes to a table set off.
 */
#ifndef PREFETCH_SCAN_FOREIGN_KEYS_H
#define PREFETCH_SCAN_FOREIGN_KEYS_H

#include "writes/table.h"

/* One of a foreign key's triggers. */
typedef struct Reference
{
	CmdType event;
	bool	is_incoming; /* this table is the referenced one */
	char	action;		 /* if so, an FKCONSTR_ACTION_ value */
	Oid		other_table;

	int		   column_count;
	AttrNumber own_columns[INDEX_MAX_KEYS];
	AttrNumber other_columns[INDEX_MAX_KEYS];
} Reference;

extern List	 *references_of(Table *table);
extern Table *reference_follow(Table *table, const Reference *reference,
							   const Row *row, Row **other_row);

#endif
