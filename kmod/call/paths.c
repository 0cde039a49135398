// SPDX-License-Identifier: GPL-2.0
/* As in files.c, a process that changes a path meanwhile gets what a second thread would have got. */
#include "paths.h"

#include <linux/inotify.h>
#include <linux/magic.h>
#include <linux/namei.h>
#include <linux/proc_fs.h>

#include "compat/compat.h"

#define THREAD_SELF "thread-self"

static bool names_thread_self(const char *text, long length)
{
	const long hyphen = strlen("thread"), size = strlen(THREAD_SELF);

	for (long i = 0; i + size <= length; i++)
		if (unlikely(text[i + hyphen] == '-') && !memcmp(text + i, THREAD_SELF, size))
			return true;
	return false;
}

/* The slow half of memsc_path_is_personal(). */
bool memsc_path_names_thread_self(struct memsc_file_cache *cache, const char __user *path)
{
	for (long at = 0; at < PATH_MAX; at += MEMSC_PATH_WINDOW - strlen(THREAD_SELF)) {
		long length = strncpy_from_user(cache->window, path + at, MEMSC_PATH_WINDOW);

		if (names_thread_self(cache->window, length))
			return true;
		if (length < MEMSC_PATH_WINDOW)
			break;
	}
	return false;
}

/* The flags of an open, and the LOOKUP_* flags that it adds. False if they cannot be read. */
static bool read_open_flags(const struct memsc_entry *call, u64 *flags, unsigned int *lookup)
{
	struct open_how how;

	switch (call->nr) {
#ifdef __NR_open
	case __NR_open:
		*flags = call->args[1];
		return true;
	case __NR_creat:
		*flags = O_CREAT | O_WRONLY | O_TRUNC;
		return true;
#endif
	case __NR_openat:
		*flags = call->args[2];
		return true;
	}
	if (copy_from_user(&how, u64_to_user_ptr(call->args[2]), OPEN_HOW_SIZE_VER0))
		return false;
	*flags = how.flags;
	*lookup |= (how.resolve & RESOLVE_NO_XDEV ? LOOKUP_NO_XDEV : 0) |
		   (how.resolve & RESOLVE_NO_MAGICLINKS ? LOOKUP_NO_MAGICLINKS : 0) |
		   (how.resolve & RESOLVE_NO_SYMLINKS ? LOOKUP_NO_SYMLINKS : 0) |
		   (how.resolve & RESOLVE_BENEATH ? LOOKUP_BENEATH : 0) |
		   (how.resolve & RESOLVE_IN_ROOT ? LOOKUP_IN_ROOT : 0) |
		   (how.resolve & RESOLVE_CACHED ? LOOKUP_CACHED : 0);
	return true;
}

/* For a call that is no open. */
static bool follows_last_link(const struct memsc_entry *call)
{
	switch (call->nr) {
#ifdef __NR_lstat
	case __NR_lstat:
	case __NR_lchown:
	case __NR_readlink:
#endif
	case __NR_readlinkat:
		return false;
	case __NR_name_to_handle_at:
		return call->args[4] & AT_SYMLINK_FOLLOW;
	case __NR_inotify_add_watch:
		return !(call->args[2] & IN_DONT_FOLLOW);
	case __NR_statx:
		return !(call->args[2] & AT_SYMLINK_NOFOLLOW);
#ifdef __NR_fchmodat2
	case __NR_fchmodat2:
#endif
	case __NR_faccessat2:
	case __NR_newfstatat:
	case __NR_utimensat:
		return !(call->args[3] & AT_SYMLINK_NOFOLLOW);
	case __NR_fchownat:
		return !(call->args[4] & AT_SYMLINK_NOFOLLOW);
	default:
		return true;
	}
}

/* A path that cannot be looked up is left to the call, which says what is wrong with it. */
static bool look_up(const struct memsc_entry *call, unsigned int traits, unsigned int lookup,
		    struct path *path)
{
	bool second = traits & MEMSC_T_PATH1;
	int directory = second && call->nr != __NR_inotify_add_watch ? call->args[0] : AT_FDCWD;

	return !user_path_at(directory, u64_to_user_ptr(call->args[second]), lookup, path);
}

static bool is_in_own_directory(struct memsc_file_cache *cache, const struct dentry *dentry)
{
	const char *name;
	int pid, tid;

	if (dentry->d_sb->s_magic != PROC_SUPER_MAGIC)
		return false;
	name = dentry_path_raw(dentry, cache->window, sizeof(cache->window));
	return !IS_ERR(name) && sscanf(name, "/%d/task/%d", &pid, &tid) == 2 &&
	       tid == task_pid_nr_ns(current, proc_pid_ns(dentry->d_sb));
}

/* A thread that runs a program makes its own calls, and is no worker. */
static bool leads_to_worker(struct memsc_file_cache *cache, const struct memsc_entry *call,
			    unsigned int traits)
{
	struct path path;
	bool own;

	if (!(current->flags & PF_IO_WORKER) ||
	    !look_up(call, traits, follows_last_link(call) ? LOOKUP_FOLLOW : 0, &path))
		return false;
	own = is_in_own_directory(cache, path.dentry);
	path_put(&path);
	return own;
}

/* For the other end of a FIFO, or for the holder of a lease. */
static bool open_may_wait(const struct inode *inode, u64 flags)
{
	/* Pairs with the cmpxchg() in locks_get_lock_context(). */
	const struct file_lock_context *locks = smp_load_acquire(&inode->i_flctx);

	if (flags & O_NONBLOCK)
		return false;
	if (S_ISFIFO(inode->i_mode))
		return (flags & O_ACCMODE) != O_RDWR;
	return locks && !list_empty_careful(&locks->flc_lease);
}

/* A driver may remember the thread that opens its device, so closing the file would be too late. */
static enum memsc_file_kind kind_of_open(const struct memsc_entry *call, unsigned int traits)
{
	enum memsc_file_kind kind = MEMSC_FILE_PLAIN;
	unsigned int lookup = 0;
	struct inode *inode;
	struct path path;
	u64 flags;

	/* These open no device and no FIFO. */
	if (!read_open_flags(call, &flags, &lookup) || (flags & (O_PATH | O_DIRECTORY)) ||
	    (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
		return kind;
	if (!look_up(call, traits, lookup | (flags & O_NOFOLLOW ? 0 : LOOKUP_FOLLOW), &path))
		return kind;
	inode = d_inode(path.dentry);
	if (memsc_dentry_classify(path.dentry, inode) == MEMSC_FILE_PERSONAL)
		kind = MEMSC_FILE_PERSONAL;
	else if (open_may_wait(inode, flags))
		kind = MEMSC_FILE_POLLED;
	path_put(&path);
	return kind;
}

/* For a call that keeps its path's file. MEMSC_FILE_POLLED says that it may wait for another party. */
enum memsc_file_kind memsc_path_look_ahead(struct memsc_file_cache *cache,
					   const struct memsc_entry *call, unsigned int traits)
{
	if (traits & MEMSC_T_OPENS)
		return kind_of_open(call, traits);
	return leads_to_worker(cache, call, traits) ? MEMSC_FILE_PERSONAL : MEMSC_FILE_PLAIN;
}

/*
 * The slow half of memsc_path_led_to_worker(). Dropping the directory's inodes takes back whatever
 * the call has done to them, and spares later calls this look after a visit by ps.
 */
bool memsc_path_look_back(struct memsc_file_cache *cache, const struct memsc_entry *call,
			  unsigned int traits)
{
	bool led = !memsc_path_is_kept(call, traits) && leads_to_worker(cache, call, traits);

	if (current->flags & PF_IO_WORKER)
		kernel_function(proc_flush_pid)(task_pid(current));
	return led;
}
