/* SPDX-License-Identifier: GPL-2.0 */
/* Which files behave the same for a worker as for the ring's owner. */
#ifndef MEMSC_FILES_H
#define MEMSC_FILES_H

#include <linux/fdtable.h>
#include <linux/fs.h>

enum memsc_file_kind {
	MEMSC_FILE_PER_THREAD, /* depends, or may depend, on the calling thread */
	MEMSC_FILE_PLAIN, /* waits for nothing but storage */
	MEMSC_FILE_POLLED, /* may wait for another party */
};

#define MEMSC_FILE_CACHE 4
#define MEMSC_PATH_WINDOW 256

/* The operations of the latest files of one kind. They are compared, never followed. */
struct memsc_known_files {
	const struct file_operations *operations[MEMSC_FILE_CACHE];
	unsigned int next;
};

/* One for each thread that checks calls. */
struct memsc_file_cache {
	struct memsc_known_files plain, polled;
	char window[MEMSC_PATH_WINDOW]; /* part of a path, copied from the process */
};

enum memsc_file_kind memsc_file_learn(struct memsc_file_cache *cache, int fd);
enum memsc_file_kind memsc_dentry_classify(const struct dentry *dentry, const struct inode *inode);
struct file *memsc_file_get_polled(int fd);
bool memsc_file_is_blocking(int fd);
bool memsc_file_is_open_as(struct file *file, int fd);
bool memsc_file_is_in_procfs(int fd);

static inline enum memsc_file_kind memsc_file_classify(const struct file *file)
{
	const struct inode *inode = file_inode(file);

	/* The FIFOs of rpc_pipefs have a driver of their own in place of a pipe. */
	if (S_ISFIFO(inode->i_mode) && !READ_ONCE(inode->i_pipe))
		return MEMSC_FILE_PER_THREAD;
	return memsc_dentry_classify(file->f_path.dentry, inode);
}

static __always_inline bool memsc_file_is_known(const struct memsc_known_files *known,
						const struct file_operations *operations)
{
#pragma GCC unroll 4
	for (int i = 0; i < MEMSC_FILE_CACHE; i++)
		if (known->operations[i] == operations)
			return true;
	return false;
}

/* A descriptor that is not open counts as plain: the call itself says what is wrong with it. */
static __always_inline enum memsc_file_kind memsc_file_kind(struct memsc_file_cache *cache, int fd)
{
	const struct file_operations *operations;
	struct file *file;

	/* A file's memory stays a file's for a grace period, so this needs no reference. */
	rcu_read_lock_sched();
	file = files_lookup_fd_raw(current->files, fd);
	operations = file ? READ_ONCE(file->f_op) : NULL;
	rcu_read_unlock_sched();

	if (!file || memsc_file_is_known(&cache->plain, operations))
		return MEMSC_FILE_PLAIN;
	if (memsc_file_is_known(&cache->polled, operations))
		return MEMSC_FILE_POLLED;
	return memsc_file_learn(cache, fd);
}

#endif
