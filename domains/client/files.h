/* SPDX-License-Identifier: MIT */
/*
 * The table of what descriptors stand for. Each remote file has a local stand-in, so the local kernel
 * chooses its number, applies RLIMIT_NOFILE and closes it on exec.
 */
#ifndef MEMSC_DOMAIN_FILES_H
#define MEMSC_DOMAIN_FILES_H

#include "process.h"

/* Only the low 32 bits of a descriptor's argument count. */
static inline struct remote_file file_of(int fd)
{
	const struct process *process = this_process();

	if ((unsigned int)fd >= MAX_FILES ||
	    __atomic_load_n(&process->files[fd].kind, __ATOMIC_ACQUIRE) == FILE_LOCAL)
		return (struct remote_file){ .service = NO_SERVICE };
	return process->files[fd];
}

static inline bool file_is_mirrored(struct remote_file file)
{
	return file.kind == FILE_REMOTE || file.kind == FILE_EPOLL;
}

static inline bool file_is_socket(struct remote_file file)
{
	return file.kind == FILE_REMOTE && file.service == network_service;
}

/* @fd must be below MAX_FILES. */
void file_set(int fd, struct remote_file file);
void file_clear(int fd);

/* Passes a new descriptor or an error on. One that the table has no room for is closed. */
long file_admit(long fd);

/* The same for a new stand-in or epoll set, which it marks for file_kind_in_kernel(). */
long file_admit_mirrored(long fd);

/* What the descriptor is, whatever the table says. An epoll set counts as FILE_REMOTE. */
enum file_kind file_kind_in_kernel(int fd);

/* A new stand-in, which is not yet in the table. */
long file_make_stand_in(bool close_on_exec);

/* Moves one of the client's own descriptors out of the program's way. Returns its new number. */
long file_hide(int fd);
void file_close_hidden(int fd);

#endif
