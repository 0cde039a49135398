// SPDX-License-Identifier: MIT
#include "descriptors.h"

#include <linux/close_range.h>

#include "files.h"
#include "session.h"
#include "watches.h"

/* Only a file's failure is reported, as only there it means that data may be lost. */
static long close_remote(struct remote_file file)
{
	long result = call_on_file(file, __NR_close, 0, 0);

	if (file.service == network_service || result == -EINTR)
		return 0;
	return result > 0 ? -EIO : result;
}

/* The entry goes first, since another thread may get the number at once. */
long descriptor_close(int fd)
{
	struct remote_file file = file_of(fd);

	if (!file_is_mirrored(file))
		return file.kind == FILE_HIDDEN ? -EBADF : LOCAL;
	watches_close(fd, file);
	file_clear(fd);
	memsc_trap(__NR_close, fd);
	return close_remote(file);
}

long descriptor_close_range(unsigned int first, unsigned int last, unsigned int flags)
{
	unsigned int limit = read_once(this_process()->state.file_limit);

	if (first > last || (flags & ~CLOSE_RANGE_UNSHARE))
		return LOCAL;
	for (unsigned int fd = first; fd <= last && fd < limit; fd++) {
		if (descriptor_close(fd) != -EBADF)
			continue;
		if (first < fd)
			memsc_trap(__NR_close_range, first, fd - 1, flags);
		first = fd + 1;
	}
	return first > last ? 0 : memsc_trap(__NR_close_range, first, last, flags);
}

/* Returns the entry of a descriptor, with the number by which its duplicates are known. */
static struct remote_file share(int fd)
{
	unsigned int none = 0;

	__atomic_compare_exchange_n(&this_process()->files[fd].set, &none, process_new_serial(),
				    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	return file_of(fd);
}

/* A file that was lost with its domain can still be duplicated, as a shell does to redirect it. */
static struct remote_file duplicate_remote(struct remote_file file)
{
	long remote = call_on_file(file, __NR_dup, 0, 0);

	file.remote = remote;
	if (remote < 0 || remote > INT_MAX)
		file.epoch = 0;
	return file;
}

long descriptor_duplicate(long nr, const long args[6])
{
	struct remote_file file = file_of(args[0]);
	long fd;

	if (!file_is_mirrored(file))
		return file.kind == FILE_HIDDEN ? -EBADF : LOCAL;
	fd = file_admit(memsc_trap_array(nr, args));
	if (fd >= 0)
		file_set(fd, duplicate_remote(share(args[0])));
	return fd;
}

/* The remote number stays, so a call that another thread has begun gets one file or the other. */
static bool replace_in_mirror(struct remote_file *file, struct remote_file old)
{
	if (file->service != old.service || file->epoch != old.epoch ||
	    call_on_file(*file, __NR_dup2, old.remote, 0) != old.remote)
		return false;
	file->remote = old.remote;
	return true;
}

/* The entry goes first, so that no call takes the stand-in for the local file. */
static long replace_local(long nr, const long args[6])
{
	struct remote_file file = duplicate_remote(share(args[0]));
	long fd;

	file_set(args[1], file);
	fd = memsc_trap_array(nr, args);
	if (fd < 0) {
		file_clear(args[1]);
		close_remote(file);
	}
	return fd;
}

long descriptor_replace(long nr, const long args[6])
{
	struct remote_file file = file_of(args[0]), old = file_of(args[1]);
	long fd;

	if (file.kind == FILE_HIDDEN ||
	    (file.kind != FILE_LOCAL && (unsigned int)args[1] >= MAX_FILES))
		return -EBADF;
	if (old.kind == FILE_HIDDEN)
		return -EBUSY;
	if ((int)args[0] == (int)args[1] || (file.kind == FILE_LOCAL && old.kind == FILE_LOCAL))
		return LOCAL;
	if (old.kind == FILE_LOCAL)
		return replace_local(nr, args);
	fd = memsc_trap_array(nr, args);
	if (fd < 0)
		return fd;
	watches_close(fd, old);
	if (file.kind == FILE_LOCAL) {
		file_clear(fd);
	} else {
		file = share(args[0]);
		if (replace_in_mirror(&file, old)) {
			file_set(fd, file);
			return fd;
		}
		file_set(fd, duplicate_remote(file));
	}
	close_remote(old);
	return fd;
}
