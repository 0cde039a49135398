// SPDX-License-Identifier: MIT
#include "files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>

__thread struct file_hold *thread_holds;

void file_set(int fd, struct remote_file file)
{
	struct process *process = this_process();
	unsigned char kind = file.kind;

	mutex_lock(&process->mutex);
	if (process->state.file_limit <= (unsigned int)fd)
		__atomic_store_n(&process->state.file_limit, fd + 1, __ATOMIC_RELAXED);
	file.kind = process->files[fd].kind;
	process->files[fd] = file;
	__atomic_store_n(&process->files[fd].kind, kind, __ATOMIC_RELEASE);
	mutex_unlock(&process->mutex);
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
long file_reserve(int service, bool close_on_exec)
{
	long fd;

	files_lock();
	fd = file_admit(memsc_trap(__NR_epoll_create1, close_on_exec ? O_CLOEXEC : 0));
	if (fd >= 0)
		file_set(fd, (struct remote_file){ .kind = FILE_HIDDEN, .service = service });
	files_unlock();
	return fd;
}

void file_install(int fd, const struct remote_file *file)
{
	files_lock();
	if (file)
		file_set(fd, *file);
	else
		file_close_hidden(fd);
	files_unlock();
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
