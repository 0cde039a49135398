/* SPDX-License-Identifier: MIT */
/*
 * The table of what descriptors stand for. Each remote file has a local stand-in, so the local kernel
 * chooses its number, applies RLIMIT_NOFILE and closes it on exec.
 */
#ifndef MEMSC_DOMAIN_FILES_H
#define MEMSC_DOMAIN_FILES_H

#include "mutex.h"
#include "process.h"

/* See holds.h. */
struct file_hold {
	struct memsc_link link; /* in the process's list, if the file is mirrored */
	struct file_hold *earlier; /* of the same thread */
	int fd;
	struct remote_file file;
	bool waits; /* the call may wait for another party, whatever the kind of file */
	bool closes; /* the file has been closed, and its last hold is to do so in the mirror */
};

extern __thread struct file_hold *thread_holds;

/* Only the low 32 bits of a descriptor's argument count. */
static inline struct remote_file file_in_table(int fd)
{
	const struct process *process = this_process();

	if ((unsigned int)fd >= MAX_FILES ||
	    __atomic_load_n(&process->files[fd].kind, __ATOMIC_ACQUIRE) == FILE_LOCAL)
		return (struct remote_file){ .service = NO_SERVICE };
	return process->files[fd];
}

/* The same, but for a descriptor that the thread holds, what it was then. */
static inline struct remote_file file_of(int fd)
{
	for (const struct file_hold *hold = thread_holds; hold; hold = hold->earlier)
		if (hold->fd == fd)
			return hold->file;
	return file_in_table(fd);
}

static inline bool file_is_mirrored(struct remote_file file)
{
	return file.kind == FILE_REMOTE || file.kind == FILE_EPOLL;
}

static inline bool file_is_socket(struct remote_file file)
{
	return file.kind == FILE_REMOTE && file.service == network_service;
}

/*
 * Held while a stand-in or epoll set comes or goes, in the kernel's table and in this one, and while
 * the working directory changes. A fork or exec holds it from copying this table to its trap.
 */
static inline void files_lock(void)
{
	mutex_lock(&this_process()->files_lock);
}

static inline void files_unlock(void)
{
	mutex_unlock(&this_process()->files_lock);
}

/* @fd must be below MAX_FILES. */
void file_set(int fd, struct remote_file file);
void file_clear(int fd);

/* Passes a new descriptor or an error on. One that the table has no room for is closed. */
long file_admit(long fd);

/* A new stand-in, which is hidden until file_install(). */
long file_reserve(int service, bool close_on_exec);

/* With a @file of null, closes it instead. */
void file_install(int fd, const struct remote_file *file);

/*
 * Moves one of the client's own descriptors out of the program's way. Returns its new number. Those
 * come and go only under files_lock() or a session's mutex, all of which a fork holds.
 */
long file_hide(int fd);
void file_close_hidden(int fd);

#endif
