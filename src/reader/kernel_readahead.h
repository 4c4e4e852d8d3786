/*
 * kernel_readahead.h
 *	  Finds out how far the kernel reads ahead of a sequential reader.
 */
#ifndef PREFETCH_SCAN_KERNEL_READAHEAD_H
#define PREFETCH_SCAN_KERNEL_READAHEAD_H

extern int kernel_readahead_kb(const char *directory);

#endif
