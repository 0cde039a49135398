// SPDX-License-Identifier: MIT
#include "files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>

void file_set(int fd, struct file file)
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

/* An epoll set is cheap, and any transfer on it that the client has not seen fails. */
long file_make_stand_in(bool close_on_exec)
{
	return file_admit(memsc_trap(__NR_epoll_create1, close_on_exec ? O_CLOEXEC : 0));
}

long file_hide(int fd)
{
	struct rlimit limit = { 0 };
	long hidden;

	memsc_trap(__NR_getrlimit, RLIMIT_NOFILE, &limit);
	hidden = memsc_trap(__NR_fcntl, fd, F_DUPFD_CLOEXEC, min(limit.rlim_cur, FD_SETSIZE) / 2);
	memsc_trap(__NR_close, fd);
	hidden = file_admit(hidden);
	if (hidden >= 0)
		file_set(hidden, (struct file){ .kind = FILE_HIDDEN, .service = NO_SERVICE });
	return hidden;
}

void file_close_hidden(int fd)
{
	if (fd < 0)
		return;
	file_clear(fd);
	memsc_trap(__NR_close, fd);
}
