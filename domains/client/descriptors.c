// SPDX-License-Identifier: MIT
#include "descriptors.h"

#include <fcntl.h>
#include <linux/close_range.h>

#include "files.h"
#include "holds.h"
#include "locals.h"
#include "session.h"
#include "watches.h"

/* The entry goes first, since another thread may get the number at once. */
long descriptor_close(int fd)
{
	struct remote_file file = file_in_table(fd);

	if (file_is_mirrored(file)) {
		files_lock();
		file = file_in_table(fd);
		if (file_is_mirrored(file)) {
			watches_close(fd, file);
			file_clear(fd);
			memsc_trap(__NR_close, fd);
		}
		files_unlock();
	}
	if (file_is_mirrored(file))
		return holds_close(file);
	return file.kind == FILE_HIDDEN ? -EBADF : LOCAL;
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
	return file_in_table(fd);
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
	struct remote_file file;
	long fd;

	files_lock();
	file = file_in_table(args[0]);
	fd = file.kind == FILE_HIDDEN ? -EBADF : memsc_trap_array(nr, args);
	if (file_is_mirrored(file) && (fd = file_admit(fd)) >= 0)
		file_set(fd, duplicate_remote(share(args[0])));
	files_unlock();
	return fd;
}

/*
 * The change of the target's entry is the moment at which other threads see the new file. The kernel
 * has the local one of the two files for as long as the entry says so. *@old gets what is to be closed.
 */
static long replace(long nr, const long args[6], struct remote_file *old)
{
	struct remote_file file = file_in_table(args[0]), target = file_in_table(args[1]);
	long fd = args[1];

	if (nr == __NR_dup3 && ((int)args[2] & ~O_CLOEXEC))
		return -EINVAL;
	if (file.kind == FILE_HIDDEN || (file.kind != FILE_LOCAL && (unsigned int)fd >= MAX_FILES))
		return -EBADF;
	if (target.kind == FILE_HIDDEN)
		return -EBUSY;
	if ((int)args[0] == (int)fd || (file.kind == FILE_LOCAL && target.kind == FILE_LOCAL))
		return memsc_trap_array(nr, args);
	if (target.kind == FILE_LOCAL) {
		file = duplicate_remote(share(args[0]));
		file_set(fd, file);
		locals_note_replacement(fd);
		if ((fd = memsc_trap_array(nr, args)) < 0) {
			file_clear(args[1]);
			*old = file;
		}
		return fd;
	}
	if ((fd = memsc_trap_array(nr, args)) < 0)
		return fd;
	watches_close(fd, target);
	file_set(fd, file.kind == FILE_LOCAL ? file : duplicate_remote(share(args[0])));
	locals_note_replacement(fd);
	*old = target;
	return fd;
}

long descriptor_replace(long nr, const long args[6])
{
	struct remote_file old = { .kind = FILE_LOCAL };
	long fd;

	files_lock();
	fd = replace(nr, args, &old);
	files_unlock();
	if (file_is_mirrored(old))
		holds_close(old);
	return fd;
}
