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

/* The slow half of memsc_path_is_per_thread(). */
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

/*
 * Whether the call's path leads into the current worker's directory in procfs. A thread that runs a
 * program is no worker. A path that cannot be looked up is left to the call, which gives the error.
 */
bool memsc_path_leads_to_worker(struct memsc_file_cache *cache, const struct memsc_entry *call,
				unsigned int traits)
{
	bool own, second = traits & MEMSC_T_PATH1;
	int directory = second && call->nr != __NR_inotify_add_watch ? call->args[0] : AT_FDCWD;
	struct path path;

	if (!(current->flags & PF_IO_WORKER) ||
	    user_path_at(directory, u64_to_user_ptr(call->args[second]),
			 follows_last_link(call) ? LOOKUP_FOLLOW : 0, &path))
		return false;
	own = is_in_own_directory(cache, path.dentry);
	path_put(&path);
	return own;
}

/*
 * The slow half of memsc_path_led_to_worker(). Dropping the directory's inodes takes back whatever
 * the call has done to them, and spares later calls this look after a visit by ps.
 */
bool memsc_path_look_back(struct memsc_file_cache *cache, const struct memsc_entry *call,
			  unsigned int traits)
{
	bool led = !memsc_path_is_kept(call) && memsc_path_leads_to_worker(cache, call, traits);

	if (current->flags & PF_IO_WORKER)
		kernel_function(proc_flush_pid)(task_pid(current));
	return led;
}
