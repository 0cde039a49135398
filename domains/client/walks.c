// SPDX-License-Identifier: MIT
#include "walks.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "names.h"

/* As in the kernel. */
#define MAX_LINKS 40
#define STAND_IN "anon_inode:[eventpoll]"

static enum last_name read_if(bool flag)
{
	return flag ? LAST_READ : LAST_FOLLOWED;
}

static enum last_name opened_with(int flags)
{
	if ((flags & (O_CREAT | O_EXCL | O_PATH)) == (O_CREAT | O_EXCL))
		return LAST_CHANGED;
	return read_if(flags & O_NOFOLLOW);
}

enum last_name walk_last_name(long nr, const long args[6], int index)
{
	switch (nr) {
	case __NR_open:
		return opened_with(args[1]);
	case __NR_openat:
		return opened_with(args[2]);
	case __NR_statx:
		return read_if(args[2] & AT_SYMLINK_NOFOLLOW);
	case __NR_faccessat2:
	case __NR_fchmodat2:
	case __NR_newfstatat:
	case __NR_utimensat:
		return read_if(args[3] & AT_SYMLINK_NOFOLLOW);
	case __NR_execveat:
	case __NR_fchownat:
		return read_if(args[4] & AT_SYMLINK_NOFOLLOW);
	case __NR_name_to_handle_at:
		return read_if(!(args[4] & AT_SYMLINK_FOLLOW));
	case __NR_inotify_add_watch:
		return read_if(args[2] & IN_DONT_FOLLOW);
	case __NR_link:
		return index ? LAST_CHANGED : LAST_READ;
	case __NR_linkat:
		return index ? LAST_CHANGED : read_if(!(args[4] & AT_SYMLINK_FOLLOW));
	case __NR_lchown:
	case __NR_lgetxattr:
	case __NR_llistxattr:
	case __NR_lremovexattr:
	case __NR_lsetxattr:
	case __NR_lstat:
	case __NR_readlink:
	case __NR_readlinkat:
		return LAST_READ;
	case __NR_mkdir:
	case __NR_mkdirat:
	case __NR_mknod:
	case __NR_mknodat:
	case __NR_rename:
	case __NR_renameat:
	case __NR_renameat2:
	case __NR_rmdir:
	case __NR_symlink:
	case __NR_symlinkat:
	case __NR_unlink:
	case __NR_unlinkat:
		return LAST_CHANGED;
	default:
		return LAST_FOLLOWED;
	}
}

/* The mount whose directory @path is. Only a last @name that one has too costs a system call. */
static int mount_at(int at, const char *path, const char *name)
{
	for (int service = 0; service < service_count; service++) {
		const struct remote_service *mount = &services[service];
		struct stat found = { 0 }, wanted = { 0 };

		if (!strcmp(name, mount->directory + mount->parent_length) &&
		    !memsc_trap(__NR_newfstatat, at, path, &found, AT_SYMLINK_NOFOLLOW) &&
		    !memsc_trap(__NR_stat, mount->directory, &wanted) &&
		    found.st_ino == wanted.st_ino && found.st_dev == wanted.st_dev)
			return service;
	}
	return NO_SERVICE;
}

/*
 * Whether the link at walk->path is one of /proc's, which lead to a file whatever their text says.
 * Their size is seldom that text's @length. If it may stand for a remote file, this sets walk->link.
 */
static bool is_in_proc(struct local_walk *walk, int at, const char *name, long length)
{
	struct statfs system = { 0 };
	struct stat status = { 0 };
	char own[32];
	long fd;

	if (memsc_trap(__NR_newfstatat, at, walk->path, &status, AT_SYMLINK_NOFOLLOW) ||
	    status.st_size == length)
		return false;
	fd = memsc_trap(__NR_openat, at, walk->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return false;
	memsc_trap(__NR_fstatfs, fd, &system);
	if (system.f_type == PROC_SUPER_MAGIC &&
	    (!strcmp(walk->text, STAND_IN) ||
	     (!strcmp(name, "cwd") && service_of_path(walk->text) != NO_SERVICE))) {
		put_link(own, fd);
		length = memsc_trap(__NR_readlink, own, walk->link, PATH_MAX - 1);
		if (length <= 0)
			walk->link[0] = '?';
		walk->link[length > 0 ? length : 1] = '\0';
	}
	memsc_trap(__NR_close, fd);
	return system.f_type == PROC_SUPER_MAGIC;
}

/* Puts the link's text in place of its @name. Returns where the walk goes on, or null if too long. */
static char *expand(struct local_walk *walk, char *name, size_t length)
{
	char *start = *walk->text == '/' ? walk->path : name;
	size_t rest_size = strlen(walk->rest) + 1;

	if (start - walk->path + length + rest_size > PATH_MAX)
		return NULL;
	copy_bytes(walk->text + length, walk->rest, rest_size);
	copy_bytes(start, walk->text, length + rest_size);
	return start;
}

/* The kernel may refuse to follow a link, as under fs.protected_symlinks. */
static long check_links(int at, const char *path, enum last_name last)
{
	struct stat status;
	long error = memsc_trap(__NR_newfstatat, at, path, &status,
				last == LAST_FOLLOWED ? 0 : AT_SYMLINK_NOFOLLOW);

	return error == -EACCES || error == -ELOOP ? error : 0;
}

long walk_path(struct local_walk *walk, int at, const char *path, enum last_name last)
{
	size_t size = strlen(path) + 1;
	char *name = walk->path;
	int links = 0;

	walk->service = NO_SERVICE;
	walk->link[0] = '\0';
	if (size > PATH_MAX)
		return 0;
	copy_bytes(walk->path, path, size);
	while (*(name = (char *)skip_slashes(name))) {
		char *end = (char *)end_of_name(name), separator = *end;
		long length = -EINVAL;

		walk->rest = end;
		walk->follows = *skip_slashes(end) || last == LAST_FOLLOWED ||
				(last == LAST_READ && separator);
		*end = '\0';
		walk->service = mount_at(at, walk->path, name);
		if (walk->service == NO_SERVICE && step_of(name, end) == 1 &&
		    (walk->follows || last == LAST_READ))
			length = memsc_trap(__NR_readlinkat, at, walk->path, walk->text,
					    PATH_MAX - 1);
		walk->text[length > 0 ? length : 0] = '\0';
		if (length > 0 && (is_in_proc(walk, at, name, length) || !walk->follows))
			length = -EINVAL;
		*end = separator;
		if (walk->service != NO_SERVICE || *walk->link)
			return links ? check_links(at, path, last) : 0;
		if (length == -EINVAL)
			name = end;
		else if (length <= 0 || ++links > MAX_LINKS)
			break;
		else if (!(name = expand(walk, name, length)))
			return -ENAMETOOLONG;
	}
	return 0;
}
