/* SPDX-License-Identifier: GPL-2.0 */
/* Which files and paths behave the same for a worker as for the ring's owner. */
#ifndef MEMSC_FILES_H
#define MEMSC_FILES_H

#include <linux/fs.h>

enum memsc_file_kind {
	MEMSC_FILE_PERSONAL, /* depends, or may depend, on the calling thread */
	MEMSC_FILE_PLAIN, /* waits for nothing but storage */
	MEMSC_FILE_POLLED, /* may wait for another party */
};

#define MEMSC_FILE_CACHE 4
#define MEMSC_PATH_WINDOW 256

/* One for each worker. */
struct memsc_file_cache {
	/* The operations of files that were found to be plain. Compared, never followed. */
	const struct file_operations *plain[MEMSC_FILE_CACHE];
	unsigned int next;
	char window[MEMSC_PATH_WINDOW];
};

enum memsc_file_kind memsc_file_kind(struct memsc_file_cache *cache, int fd);
struct file *memsc_file_get_polled(int fd);
bool memsc_file_is_in_procfs(int fd);
bool memsc_path_is_personal(struct memsc_file_cache *cache, const char __user *path);

#endif
