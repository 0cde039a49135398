// SPDX-License-Identifier: GPL-2.0
/*
 * A process can change a descriptor or a path between these checks and the call. It then gets
 * what a second thread of its own would have got, which is no more than it may have.
 */
#include "files.h"

#include <linux/file.h>
#include <linux/magic.h>
#include <linux/major.h>

/* /dev/null, zero, full, random and urandom. */
#define MEMORY_DEVICES (BIT(3) | BIT(5) | BIT(7) | BIT(8) | BIT(9))

/* In these file systems a read or a write runs arbitrary kernel code, which may use "current". */
static bool is_kernel_interface(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case AAFS_MAGIC:
	case BINFMTFS_MAGIC:
	case BPF_FS_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case DEBUGFS_MAGIC:
	case DMA_BUF_MAGIC:
	case NSFS_MAGIC:
	case PROC_SUPER_MAGIC:
	case RDTGROUP_SUPER_MAGIC:
	case SECURITYFS_MAGIC:
	case SELINUX_MAGIC:
	case SMACK_MAGIC:
	case SYSFS_MAGIC:
	case TRACEFS_MAGIC:
	case XENFS_SUPER_MAGIC:
		return true;
	default:
		return false;
	}
}

static enum memsc_file_kind classify_anonymous(const struct dentry *dentry)
{
	static const char *const polled[] = { "[eventfd]", "[eventpoll]", "[timerfd]", "inotify" };

	if (match_string(polled, ARRAY_SIZE(polled), dentry->d_name.name) < 0)
		return MEMSC_FILE_PER_THREAD;
	return MEMSC_FILE_POLLED;
}

enum memsc_file_kind memsc_dentry_classify(const struct dentry *dentry, const struct inode *inode)
{
	if (S_ISSOCK(inode->i_mode) || S_ISFIFO(inode->i_mode))
		return MEMSC_FILE_POLLED;
	if (inode->i_sb->s_magic == ANON_INODE_FS_MAGIC)
		return classify_anonymous(dentry);
	if (is_kernel_interface(inode->i_sb))
		return MEMSC_FILE_PER_THREAD;
	if (S_ISREG(inode->i_mode) || S_ISDIR(inode->i_mode) || S_ISBLK(inode->i_mode) ||
	    S_ISLNK(inode->i_mode))
		return MEMSC_FILE_PLAIN;
	if (S_ISCHR(inode->i_mode) && imajor(inode) == MEM_MAJOR && iminor(inode) < BITS_PER_LONG &&
	    (MEMORY_DEVICES & BIT(iminor(inode))))
		return MEMSC_FILE_PLAIN;
	return MEMSC_FILE_PER_THREAD;
}

/*
 * The slow half of memsc_file_kind(). Sockets, pipes and each polled anonymous file have operations
 * that no other kind of file has. O_PATH files of every kind share theirs, and so are not cached.
 */
enum memsc_file_kind memsc_file_learn(struct memsc_file_cache *cache, int fd)
{
	struct file *file = fget_raw(fd);
	struct memsc_known_files *known;
	enum memsc_file_kind kind;

	if (!file)
		return MEMSC_FILE_PLAIN;
	kind = memsc_file_classify(file);
	known = kind == MEMSC_FILE_PLAIN ? &cache->plain : &cache->polled;
	if (kind != MEMSC_FILE_PER_THREAD && !(file->f_mode & FMODE_PATH))
		known->operations[known->next++ % MEMSC_FILE_CACHE] = file->f_op;
	fput(file);
	return kind;
}

/* Whether @fd is open, and in blocking mode. Takes no reference, as in memsc_file_kind(). */
bool memsc_file_is_blocking(int fd)
{
	struct file *file;
	bool blocking;

	rcu_read_lock();
	file = files_lookup_fd_raw(current->files, fd);
	blocking = file && !(READ_ONCE(file->f_flags) & O_NONBLOCK);
	rcu_read_unlock();
	return blocking;
}

/* The file, with a reference, if it is a polled one in blocking mode. Otherwise NULL. */
struct file *memsc_file_get_polled(int fd)
{
	struct file *file = memsc_file_is_blocking(fd) ? fget(fd) : NULL;

	if (file && memsc_file_classify(file) != MEMSC_FILE_POLLED) {
		fput(file);
		return NULL;
	}
	return file;
}

bool memsc_file_is_in_procfs(int fd)
{
	struct file *file = fget_raw(fd);
	bool in_procfs = file && file_inode(file)->i_sb->s_magic == PROC_SUPER_MAGIC;

	if (file)
		fput(file);
	return in_procfs;
}

/* The caller has a reference to @file, so an equal address is the same file. */
bool memsc_file_is_open_as(struct file *file, int fd)
{
	bool same;

	rcu_read_lock();
	same = files_lookup_fd_raw(current->files, fd) == file;
	rcu_read_unlock();
	return same;
}
