/*
 * kernel_readahead.c
 *	  Finds out how far the kernel reads ahead of a sequential reader.
 *
 * Linux keeps the setting with a file system's "backing device", which sysfs
 * shows in one of three places.  Timing a trial instead would cost each backend
 * several waits, on every device that has the default.
 */
#include "postgres.h"

#include "reader/kernel_readahead.h"

#ifdef __linux__

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#if __has_include(<linux/btrfs.h>)
#include <linux/btrfs.h>
#include <linux/magic.h>
#endif

/* AllocateFile() would raise an error if the backend had used up its share. */
static int
read_setting(const char *backing_device)
{
	char	path[MAXPGPATH];
	char	text[16];
	int		file;
	ssize_t length;

	snprintf(path, sizeof(path), "%s/read_ahead_kb", backing_device);
	if ((file = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return 0;
	length = read(file, text, sizeof(text) - 1);
	close(file);
	text[Max(length, 0)] = '\0';
	return (int) Min(strtoul(text, NULL, 10), PG_INT32_MAX);
}

/* btrfs has a setting of its own, under the file system's UUID. */
static int
setting_of_btrfs(int directory)
{
#ifdef BTRFS_IOC_FS_INFO
	struct btrfs_ioctl_fs_info_args info = {0};
	struct statfs					file_system;
	char							path[MAXPGPATH] = "/sys/fs/btrfs/";
	char						   *end = path + strlen(path);

	if (fstatfs(directory, &file_system) != 0 ||
		(uint32) file_system.f_type != BTRFS_SUPER_MAGIC ||
		ioctl(directory, BTRFS_IOC_FS_INFO, &info) != 0)
		return 0;
	for (int i = 0; i < BTRFS_FSID_SIZE; i++)
		end += sprintf(end, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
					   info.fsid[i]);
	strcpy(end, "/bdi");
	return read_setting(path);
#else
	return 0;
#endif
}

static int
setting_of_device(dev_t device)
{
	char path[MAXPGPATH];
	int	 kb;

	/* A whole disk, a logical volume, or a network file system. */
	snprintf(path, sizeof(path), "/sys/class/bdi/%u:%u", major(device),
			 minor(device));
	if ((kb = read_setting(path)) > 0)
		return kb;

	/* A partition has its disk's. */
	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/../bdi", major(device),
			 minor(device));
	return read_setting(path);
}

/* For the files in that directory; 0 if it cannot be found. */
int
kernel_readahead_kb(const char *directory)
{
	int			file = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	int			kb;

	if (file < 0)
		return 0;
	kb = setting_of_btrfs(file);
	if (kb == 0 && fstat(file, &status) == 0)
		kb = setting_of_device(status.st_dev);
	close(file);
	return kb;
}

#else

int
kernel_readahead_kb(const char *directory)
{
	return 0;
}

#endif
