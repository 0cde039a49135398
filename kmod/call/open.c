// SPDX-License-Identifier: GPL-2.0
#include "open.h"

#include <linux/file.h>
#include <linux/fs_struct.h>
#include <linux/namei.h>

#include "compat/arch.h"
#include "compat/compat.h"
#include "files.h"

/* The longest name, with its terminator, that find_cached() looks for. */
#define SHORT_NAME 64
/* Flags of a dentry whose file system has a say in each look-up of it. */
#define ASKS_FILE_SYSTEM \
	(DCACHE_OP_HASH | DCACHE_OP_COMPARE | DCACHE_OP_REVALIDATE | DCACHE_OP_WEAK_REVALIDATE)

/* What an open asks for, and the file that it names. */
struct target {
	u64 flags;
	struct path path;
};

/* A regular file that is no mount point, and whose look-up does not depend on its purpose. */
static bool is_ordinary(const struct dentry *dentry)
{
	/* Pairs with __d_set_inode_and_type(): the file may only just have been created. */
	unsigned int flags = smp_load_acquire(&dentry->d_flags);

	return (flags & (DCACHE_ENTRY_TYPE | DCACHE_MANAGED_DENTRY | ASKS_FILE_SYSTEM)) ==
	       DCACHE_REGULAR_TYPE;
}

/* With a reference. False if the descriptor is not open. */
static bool get_path(int fd, struct path *path)
{
	struct file *file = fget_raw(fd);

	if (!file)
		return false;
	*path = file->f_path;
	path_get(path);
	fput(file);
	return true;
}

/*
 * Finds an ordinary file that is named without a slash, as by programs that walk a tree, if it is in
 * the directory cache. That spares user_path_at() its buffer of a page, which costs as much as the walk.
 */
static bool find_cached(int directory, const char __user *user_name, struct path *path)
{
	char name[SHORT_NAME];
	long length = strncpy_from_user(name, user_name, sizeof(name));
	struct qstr key = QSTR_INIT(name, length);
	struct dentry *parent;

	if (length <= 0 || length == sizeof(name) || memchr(name, '/', length))
		return false;
	if (directory == AT_FDCWD)
		get_fs_pwd(current->fs, path);
	else if (!get_path(directory, path))
		return false;
	parent = path->dentry;
	key.hash = full_name_hash(parent, name, length);
	if (d_can_lookup(parent) && !(READ_ONCE(parent->d_flags) & ASKS_FILE_SYSTEM) &&
	    !path_permission(path, MAY_EXEC)) {
		path->dentry = d_lookup(parent, &key);
		dput(parent);
		if (path->dentry && is_ordinary(path->dentry))
			return true;
	}
	path_put(path);
	return false;
}

/* Makes the call with O_PATH, which asks no driver. Only the kernel's handler can decode a handle. */
static bool find_by_handle(const struct memsc_entry *call, struct path *path)
{
	const u64 args[6] = { call->args[0], call->args[1], O_PATH | O_CLOEXEC };
	struct pt_regs regs = {};
	long fd = memsc_arch_call(&regs, __NR_open_by_handle_at, args);

	if (fd < 0 || !get_path(fd, path))
		return false;
	close_fd(fd);
	return true;
}

/* The LOOKUP_* flags that stand for openat2()'s RESOLVE_* flags. */
static unsigned int lookup_flags(u64 resolve)
{
	return (resolve & RESOLVE_NO_XDEV ? LOOKUP_NO_XDEV : 0) |
	       (resolve & RESOLVE_NO_MAGICLINKS ? LOOKUP_NO_MAGICLINKS : 0) |
	       (resolve & RESOLVE_NO_SYMLINKS ? LOOKUP_NO_SYMLINKS : 0) |
	       (resolve & RESOLVE_BENEATH ? LOOKUP_BENEATH : 0) |
	       (resolve & RESOLVE_IN_ROOT ? LOOKUP_IN_ROOT : 0) |
	       (resolve & RESOLVE_CACHED ? LOOKUP_CACHED : 0);
}

/*
 * Finds the file, and takes a reference to its path. False if the call can open no device and no
 * FIFO, or if there is no such file: the call itself then says what is wrong.
 */
static bool find(const struct memsc_entry *call, struct target *target)
{
	struct open_how how = { .flags = (u32)call->args[2] };
	int directory = call->args[0];
	u64 name = call->args[1];

#ifdef __NR_open
	if (call->nr == __NR_open || call->nr == __NR_creat) {
		how.flags = call->nr == __NR_open ? (u32)call->args[1] : O_CREAT | O_WRONLY;
		directory = AT_FDCWD;
		name = call->args[0];
	}
#endif
	if (call->nr == __NR_openat2 &&
	    copy_from_user(&how, u64_to_user_ptr(call->args[2]), OPEN_HOW_SIZE_VER0))
		return false;
	target->flags = how.flags;
	if ((how.flags & (O_PATH | O_DIRECTORY)) ||
	    (how.flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
		return false;
	if (call->nr == __NR_open_by_handle_at)
		return find_by_handle(call, &target->path);
	if (!how.resolve && find_cached(directory, u64_to_user_ptr(name), &target->path))
		return true;
	return !user_path_at(directory, u64_to_user_ptr(name),
			     lookup_flags(how.resolve) |
				     (how.flags & O_NOFOLLOW ? 0 : LOOKUP_FOLLOW),
			     &target->path);
}

/* For the other end of a FIFO, or for the holder of a lease. */
static bool may_block(const struct target *target)
{
	const struct inode *inode = d_inode(target->path.dentry);
	/* Pairs with the cmpxchg() in locks_get_lock_context(). */
	const struct file_lock_context *locks = smp_load_acquire(&inode->i_flctx);

	if (target->flags & O_NONBLOCK)
		return false;
	if (S_ISFIFO(inode->i_mode))
		return (target->flags & O_ACCMODE) != O_RDWR;
	return locks && !list_empty_careful(&locks->flc_lease);
}

bool memsc_open_may_block(const struct memsc_entry *call)
{
	struct target target;
	bool blocks;

	if (!find(call, &target))
		return false;
	blocks = may_block(&target);
	path_put(&target.path);
	return blocks;
}

/*
 * Whether opening the file that was found is the same as making the call. O_CREAT has rules about the
 * parent directory, and openat2() about its arguments.
 */
static bool needs_no_second_lookup(const struct memsc_entry *call, const struct target *target)
{
	return call->nr != __NR_openat2 && !(target->flags & (O_CREAT | __O_TMPFILE)) &&
	       is_ordinary(target->path.dentry);
}

/* As the kernel's open_by_handle_at() does. file_open_root() makes every check of an open. */
static long open_found(const struct target *target)
{
	int flags = target->flags | (force_o_largefile() ? O_LARGEFILE : 0);
	int fd = get_unused_fd_flags(flags);
	struct file *file;

	if (fd < 0)
		return fd;
	file = file_open_root(&target->path, "", flags, 0);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	compat_notify_open(file);
	fd_install(fd, file);
	return fd;
}

/* Makes the call, or returns why it must bounce. @regs is as for memsc_arch_call(). */
enum memsc_bounce memsc_open(struct pt_regs *regs, const struct memsc_entry *call, long *result)
{
	struct target target;

	if (find(call, &target)) {
		struct dentry *dentry = target.path.dentry;
		bool direct = needs_no_second_lookup(call, &target);
		enum memsc_bounce reason = 0;

		if (memsc_dentry_classify(dentry, d_inode(dentry)) == MEMSC_FILE_PER_THREAD)
			reason = MEMSC_BOUNCE_FILE;
		else if ((call->flags & MEMSC_ENTRY_NOWAIT) && may_block(&target))
			reason = MEMSC_BOUNCE_WOULD_BLOCK;
		else if (direct)
			*result = open_found(&target);
		path_put(&target.path);
		if (reason || direct)
			return reason;
	}
	*result = memsc_arch_call(regs, call->nr, call->args);
	return 0;
}
