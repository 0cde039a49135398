// SPDX-License-Identifier: GPL-2.0
#include "open.h"

#include <linux/file.h>
#include <linux/namei.h>

#include "compat/arch.h"
#include "compat/compat.h"
#include "files.h"

/* What an open asks for, and the file that it names. */
struct target {
	u64 flags;
	struct path path;
};

/* Makes the call with O_PATH, which asks no driver. Only the kernel's handler can decode a handle. */
static bool find_by_handle(const struct memsc_entry *call, struct path *path)
{
	const u64 args[6] = { call->args[0], call->args[1], O_PATH | O_CLOEXEC };
	struct pt_regs regs = {};
	long fd = memsc_arch_call(&regs, __NR_open_by_handle_at, args);
	struct file *file = fd < 0 ? NULL : fget_raw(fd);

	if (!file)
		return false;
	*path = file->f_path;
	path_get(path);
	fput(file);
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
 * parent directory, and openat2() about its arguments. An automount point, and a file system that
 * revalidates names, act on knowing that a look-up is for an open.
 */
static bool needs_no_second_lookup(const struct memsc_entry *call, const struct target *target)
{
	const struct dentry *dentry = target->path.dentry;

	return call->nr != __NR_openat2 && !(target->flags & (O_CREAT | __O_TMPFILE)) &&
	       d_is_reg(dentry) && !d_managed(dentry) &&
	       !(READ_ONCE(dentry->d_flags) & (DCACHE_OP_REVALIDATE | DCACHE_OP_WEAK_REVALIDATE));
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

		if (memsc_dentry_classify(dentry, d_inode(dentry)) == MEMSC_FILE_PERSONAL)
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
