// SPDX-License-Identifier: MIT
#include "copies.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "files.h"
#include "marshal.h"
#include "postpone.h"
#include "session.h"
#include "transfers.h"

/* Makes a call with @function, or with a trap if it is local. */
#define anywhere(function, nr, ...)                                       \
	({                                                                \
		const long args_[6] = { __VA_ARGS__ };                    \
		long result_ = function(nr, args_);                       \
                                                                          \
		result_ == LOCAL ? memsc_trap_array(nr, args_) : result_; \
	})

struct end {
	long flags; /* those of F_GETFL, or an error */
	unsigned int type;
};

static struct end describe(int fd)
{
	const long args[6] = { fd, F_GETFL };
	struct stat status = { 0 };
	long flags = command_fcntl(args);

	if (flags == LOCAL)
		flags = memsc_trap_array(__NR_fcntl, args);
	if (flags >= 0 && (flags & O_PATH))
		flags = -EBADF;
	if (flags >= 0)
		flags = anywhere(marshal, __NR_fstat, fd, (long)&status) ?: flags;
	return (struct end){ flags, status.st_mode & S_IFMT };
}

static long check_access(struct end end, int forbidden)
{
	return end.flags < 0 ? end.flags : (end.flags & O_ACCMODE) == forbidden ? -EBADF : 0;
}

static bool either_is_remote(int a, int b)
{
	return file_of(a).kind == FILE_REMOTE || file_of(b).kind == FILE_REMOTE;
}

static bool in_one_mount(struct remote_file a, struct remote_file b)
{
	return a.kind == FILE_REMOTE && b.kind == FILE_REMOTE && a.service == b.service &&
	       !file_is_socket(a);
}

/* The domain copies by itself. @offsets are the arguments that may point to one. */
static long copy_within(long nr, long args[6], const int fds[2], const int offsets[2], int size)
{
	struct remote_file a = file_of(args[fds[0]]), b = file_of(args[fds[1]]);
	long *given[2] = { (long *)args[offsets[0]], (long *)args[offsets[1]] };
	struct remote_call call;
	long result = call_begin(&call, a.service, a.epoch == b.epoch ? a.epoch : 0, false);

	if (result)
		return result;
	args[fds[0]] = a.remote;
	args[fds[1]] = b.remote;
	for (int i = 0; i < 2; i++)
		if (!is_bad(given[i]))
			args[offsets[i]] = call_put(&call, given[i], sizeof(long));
	result = call_run_array(&call, nr, args);
	call_end(&call);
	if (result > 0 && (size_t)result > (size_t)args[size])
		return -EIO;
	for (int i = 0; i < 2 && result > 0; i++)
		if (!is_bad(given[i]))
			*given[i] += result;
	return result;
}

/* With a handler due, only what needs no wait is written, so that frequent signals stall no copy. */
static long write_interruptibly(int to, const char *buffer, long size)
{
	const long args[6] = { to, (long)buffer, size };
	struct pollfd sink = { to, POLLOUT, 0 };
	long result = transfer(__NR_write, args);

	if (result == LOCAL)
		result = postpone_trap(__NR_write, args);
	if (result != REPEAT)
		return result;
	return memsc_poll_now(&sink) > 0 ? memsc_trap(__NR_write, to, buffer, min(size, PIPE_BUF)) :
					   -EINTR;
}

/* The source is read at an offset, so that bytes that the destination does not take stay unread. */
static long pump(int to, int from, long offset, size_t size, char *buffer, bool may_wait)
{
	long done = 0, got, put = 0;

	do {
		got = anywhere(transfer, __NR_pread64, from, (long)buffer,
			       min(size - done, SCRATCH_SIZE), offset + done);
		if (got <= 0)
			return done ?: got;
		put = may_wait ? write_interruptibly(to, buffer, got) :
				 memsc_trap(__NR_write, to, buffer, got);
		if (put < 0)
			return done ?: put;
		done += put;
	} while (put == got && (size_t)done < size && !postponement()->signals);
	return done;
}

/* Gives the errors that come before any byte is read. */
static long check_sendfile(int to, int from, long offset, size_t size)
{
	struct end source = describe(from), sink = describe(to);
	long error = check_access(source, O_WRONLY) ?: check_access(sink, O_RDONLY);
	struct pollfd pipe = { to, POLLOUT, 0 };
	char byte = 0;

	if (error)
		return error;
	if (sink.type == S_IFIFO && memsc_poll_now(&pipe) > 0 && (pipe.revents & POLLERR))
		return memsc_trap(__NR_write, to, &byte, 1);
	if (sink.type != S_IFIFO && (sink.flags & O_APPEND))
		return -EINVAL;
	if (offset < 0 || (source.type != S_IFREG && source.type != S_IFBLK))
		return -EINVAL;
	/* An eventfd and its kin have no type, and take no file's bytes. */
	if (!sink.type && size && anywhere(transfer, __NR_pread64, from, (long)&byte, 1, offset))
		return -EINVAL;
	return 0;
}

long copy_sendfile(const long args[6])
{
	int to = args[0], from = args[1];
	long *given = (long *)args[2], offset, result;
	char *buffer;

	if (!either_is_remote(to, from))
		return LOCAL;
	if (in_one_mount(file_of(to), file_of(from)))
		return copy_within(__NR_sendfile, (long[6]){ to, from, args[2], args[3] },
				   (int[]){ 0, 1 }, (int[]){ 2, 5 }, 3);
	if (given && is_bad(given))
		return -EFAULT;
	offset = given ? *given : anywhere(marshal, __NR_lseek, from, 0, SEEK_CUR);
	result = check_sendfile(to, from, offset, args[3]);
	if (result)
		return result;
	buffer = scratch_get(SCRATCH_SIZE);
	if (!buffer)
		return -ENOMEM;
	result = pump(to, from, offset, min((size_t)args[3], (size_t)INT_MAX), buffer, true);
	scratch_put(buffer, SCRATCH_SIZE);
	if (result > 0 && given)
		*given = offset + result;
	else if (result > 0)
		anywhere(marshal, __NR_lseek, from, offset + result, SEEK_SET);
	return result;
}

long copy_range(const long args[6])
{
	struct end source, sink;

	if (!either_is_remote(args[0], args[2]))
		return LOCAL;
	if (in_one_mount(file_of(args[0]), file_of(args[2])))
		return copy_within(
			__NR_copy_file_range,
			(long[6]){ args[0], args[1], args[2], args[3], args[4], args[5] },
			(int[]){ 0, 2 }, (int[]){ 1, 3 }, 4);
	source = describe(args[0]);
	sink = describe(args[2]);
	if (source.flags < 0 || sink.flags < 0)
		return min(source.flags, sink.flags);
	if (source.type == S_IFDIR || sink.type == S_IFDIR)
		return -EISDIR;
	if (source.type != S_IFREG || sink.type != S_IFREG)
		return -EINVAL;
	/* As between any two file systems. */
	return check_access(source, O_WRONLY) ?: check_access(sink, O_RDONLY) ?: -EXDEV;
}

static long check_mappable(int fd, int protection, int flags, long offset)
{
	struct end file = describe(fd);

	if (file.flags < 0)
		return file.flags;
	if (offset % DOMAIN_PAGE || !(flags & MAP_TYPE))
		return -EINVAL;
	if (check_access(file, O_WRONLY))
		return -EACCES;
	/* As on a file system that is mounted with noexec. */
	if (protection & PROT_EXEC)
		return -EPERM;
	if ((flags & MAP_TYPE) != MAP_PRIVATE && (protection & PROT_WRITE))
		return check_access(file, O_RDONLY) ? -EACCES : -ENODEV;
	return file.type == S_IFREG ? 0 : -ENODEV;
}

/* Fills the memfd @copy, and seals it so that no shared mapping of it can be made writable. */
static long fill(int copy, int fd, long offset, size_t size)
{
	char *buffer = scratch_get(SCRATCH_SIZE);
	long result = buffer ? 1 : -ENOMEM;

	for (size_t done = 0; result > 0 && done < size; done += result)
		result = pump(copy, fd, offset + done, size - done, buffer, false);
	scratch_put(buffer, SCRATCH_SIZE);
	return result < 0 ? result : memsc_trap(__NR_fcntl, copy, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
}

/* Anonymous memory would not do: MADV_DONTNEED and mremap() fill it with zeros. */
long copy_mapping(const long args[6])
{
	size_t size = (args[1] + DOMAIN_PAGE - 1) & -DOMAIN_PAGE;
	int protection = args[2], flags = args[3], fd = args[4];
	struct rlimit limit = { 0 };
	long copy, result;

	if ((flags & MAP_ANONYMOUS) || file_of(fd).kind != FILE_REMOTE)
		return LOCAL;
	result = check_mappable(fd, protection, flags, args[5]);
	if (result)
		return result;
	/* A write past this limit would raise SIGXFSZ. */
	memsc_trap(__NR_getrlimit, RLIMIT_FSIZE, &limit);
	copy = size > limit.rlim_cur ? -ENOMEM :
				       memsc_trap(__NR_memfd_create, "memsc-mapping",
						  MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (copy < 0)
		return copy;
	result = fill(copy, fd, args[5], size) ?:
			 memsc_trap(__NR_mmap, args[0], args[1], protection, flags, copy, 0);
	memsc_trap(__NR_close, copy);
	return result;
}
