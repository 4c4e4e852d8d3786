/*
 * same_build.h
 *	  Keeps a leader and its parallel workers from mixing builds of the library.
 */
#ifndef PREFETCH_SCAN_SAME_BUILD_H
#define PREFETCH_SCAN_SAME_BUILD_H

extern void same_build_init(void);

/* In a leader: will new workers load the file that we did?  Costs a stat(). */
extern bool same_build_for_workers(void);

/* False in a worker whose leader runs another build, or none. */
extern bool same_build_as_leader(void);

#endif
