/*
 * tally.h
 *	  Counts, for each relation, what one measured statement reads.
 */
#ifndef PREFETCH_SCAN_TALLY_H
#define PREFETCH_SCAN_TALLY_H

#include "nodes/pg_list.h"

/* How blocks of a relation came to be read. */
typedef enum ReadPath
{
	PATH_SEQUENTIAL = 1 << 0,
	PATH_OTHER_SCAN = 1 << 1, /* by TID, a sample, or another extension's */
	PATH_BITMAP = 1 << 2,
	PATH_ONE_ROW = 1 << 3,	  /* one lookup in a unique index */
	PATH_INDEX_SCAN = 1 << 4, /* any other index scan that ran once */
	PATH_RESCAN = 1 << 5,	  /* one that ran for each of another node's rows */
	PATH_WRITE = 1 << 6,

	/* With a scan: it looked ahead, or its reads were slow enough to. */
	PATH_WAITED = 1 << 7,
} ReadPath;

/* Who ran the statement that took that path. */
typedef enum Runner
{
	RUN_BY_USER,
	RUN_BY_FUNCTION,
	RUN_BY_TRIGGER,
	RUN_BY_FOREIGN_KEY,
} Runner;

#define RUNNERS (RUN_BY_FOREIGN_KEY + 1)
#define LIMITATION_SIZE 128

typedef struct RelationTally
{
	Oid	  relation;
	int64 accesses;			   /* to blocks, whether in shared buffers or not */
	int64 read;				   /* into shared buffers */
	int64 read_ahead;		   /* and then needed */
	int64 left_to_kernel;	   /* whose own read-ahead was following them */
	int64 statements[RUNNERS]; /* other than the user's */
	int	  paths[RUNNERS];
	char  limitation[LIMITATION_SIZE]; /* as in EXPLAIN, or empty */
} RelationTally;

typedef struct Tally Tally;

extern void tally_init(void);

/* Its memory belongs to the current resource owner. */
extern Tally *tally_create(void);

/* It runs until the current subtransaction is rolled back. */
extern void tally_start(const Tally *tally);

/* Frees it.  Returns a RelationTally for each relation that was accessed. */
extern List *tally_finish(Tally *tally);

/* A parallel worker calls this once, when it has done its part. */
extern void tally_leave(void);

/* The handle of the running tally's shared memory.  Only for tally_is_running(). */
extern int tally_handle;

static inline bool
tally_is_running(void)
{
	return unlikely(tally_handle != 0);
}

/* Call these only while a tally is running.  The limitation may be NULL. */
extern void tally_add_request(Oid relation, bool read_ahead,
							  bool left_to_kernel);
extern void tally_add_path(Oid relation, Runner runner, bool is_new_statement,
						   int paths, const char *limitation);

#endif
