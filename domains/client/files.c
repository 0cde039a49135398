// SPDX-License-Identifier: MIT
#include "files.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/select.h>

/* Values for F_SETSIG that no program has a use for. Without O_ASYNC they have no effect. */
#define MARK_MIRRORED SIGKILL
#define MARK_HIDDEN SIGSTOP

void file_set(int fd, struct remote_file file)
{
	struct process *process = this_process();
	unsigned int *limit = &process->state.file_limit, seen = read_once(*limit);
	unsigned char kind = file.kind;

	while (seen <= (unsigned int)fd &&
	       !__atomic_compare_exchange_n(limit, &seen, fd + 1, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED))
		;
	file.kind = process->files[fd].kind;
	process->files[fd] = file;
	__atomic_store_n(&process->files[fd].kind, kind, __ATOMIC_RELEASE);
}

void file_clear(int fd)
{
	__atomic_store_n(&this_process()->files[fd].kind, FILE_LOCAL, __ATOMIC_RELEASE);
}

long file_admit(long fd)
{
	if (fd < MAX_FILES)
		return fd;
	memsc_trap(__NR_close, fd);
	return -EMFILE;
}

long file_admit_mirrored(long fd)
{
	if (fd >= 0)
		memsc_trap(__NR_fcntl, fd, F_SETSIG, MARK_MIRRORED);
	return file_admit(fd);
}

enum file_kind file_kind_in_kernel(int fd)
{
	long mark = memsc_trap(__NR_fcntl, fd, F_GETSIG);

	if (mark == MARK_HIDDEN)
		return FILE_HIDDEN;
	return mark == MARK_MIRRORED ? FILE_REMOTE : FILE_LOCAL;
}

/* An epoll set is cheap, and any transfer on it that the client has not seen fails. */
long file_make_stand_in(bool close_on_exec)
{
	return file_admit_mirrored(memsc_trap(__NR_epoll_create1, close_on_exec ? O_CLOEXEC : 0));
}

long file_hide(int fd)
{
	struct rlimit limit = { 0 };
	long hidden;

	memsc_trap(__NR_fcntl, fd, F_SETSIG, MARK_HIDDEN);
	memsc_trap(__NR_getrlimit, RLIMIT_NOFILE, &limit);
	hidden = memsc_trap(__NR_fcntl, fd, F_DUPFD_CLOEXEC, min(limit.rlim_cur, FD_SETSIZE) / 2);
	memsc_trap(__NR_close, fd);
	hidden = file_admit(hidden);
	if (hidden >= 0)
		file_set(hidden,
			 (struct remote_file){ .kind = FILE_HIDDEN, .service = NO_SERVICE });
	return hidden;
}

void file_close_hidden(int fd)
{
	if (fd < 0)
		return;
	file_clear(fd);
	memsc_trap(__NR_close, fd);
}
