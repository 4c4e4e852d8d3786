/*
 * layout_sample.h
 *	  What the checks of the server's structures have in common.
 */
#ifndef PREFETCH_SCAN_LAYOUT_SAMPLE_H
#define PREFETCH_SCAN_LAYOUT_SAMPLE_H

#include "nodes/nodes.h"
#include "utils/relcache.h"

extern bool layout_matches_so_far;

extern void layout_report_difference(const char *name);

/*
 * After the first difference the condition is no longer evaluated.  So it may
 * follow a pointer in, or hand the server, whatever was checked before it.
 */
#define expect(condition, name) \
	do \
	{ \
		if (layout_matches_so_far && !(condition)) \
			layout_report_difference(name); \
	} while (0)

extern bool has_size(void *object, Size size);

#define expect_size(object, type) expect(has_size(object, sizeof(type)), #type)

/* For the server to look at.  It has room to spare, in case the server's is larger. */
#define roomy_zeroed(type) ((type *) palloc0(4 * sizeof(type)))

/* An empty node with room to spare.  Its type's size is checked on the way. */
extern void *sample_node_of(NodeTag tag, Size size, const char *name);

#define sample_node(type) \
	((type *) sample_node_of(T_##type, sizeof(type), #type))

/* A heap without columns, which is in no catalog and has no file. */
extern Relation sample_relation(char kind);

#endif
