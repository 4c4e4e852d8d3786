/*
 * failing_disk.c
 *	  Makes the reads of marked pages fail.  For tests only, through LD_PRELOAD.
 *
 * A page is marked by the text "unreadable ERRNO SIGNAL" in its middle.  Unless
 * the signal is 0, the process that reads the page is sent it as well.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE_BYTES 8192
#define MARK "unreadable"

#pragma GCC visibility push(default)

ssize_t
preadv(int file, const struct iovec *parts, int count, off_t offset)
{
	ssize_t length = syscall(SYS_preadv, file, parts, count, offset, 0);
	ssize_t left = length;

	for (int i = 0; i < count; i++)
	{
		for (size_t start = 0;
			 start + PAGE_BYTES <= parts[i].iov_len && left >= PAGE_BYTES;
			 start += PAGE_BYTES, left -= PAGE_BYTES)
		{
			const char *middle = (char *) parts[i].iov_base + start +
								 PAGE_BYTES / 2;
			int error;
			int signal_number;

			if (memcmp(middle, MARK, strlen(MARK)) != 0 ||
				sscanf(middle, MARK " %d %d", &error, &signal_number) != 2)
				continue;
			if (signal_number != 0)
				raise(signal_number);
			errno = error;
			return -1;
		}
	}
	return length;
}

ssize_t
pread(int file, void *buffer, size_t size, off_t offset)
{
	return preadv(file, &(struct iovec){buffer, size}, 1, offset);
}

ssize_t
preadv64(int file, const struct iovec *parts, int count, off64_t offset)
{
	return preadv(file, parts, count, offset);
}

ssize_t
pread64(int file, void *buffer, size_t size, off64_t offset)
{
	return pread(file, buffer, size, offset);
}
