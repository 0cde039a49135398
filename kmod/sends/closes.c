// SPDX-License-Identifier: GPL-2.0
/*
 * A channel goes by a descriptor's number, which may mean another file after a close. A socket
 * hears only of its last close, but every close drops the process's record locks on the file. So the
 * module takes a read lock on the last possible byte, and acts when that is dropped. The lock names
 * no process, and so does not show in /proc/locks.
 */
#include "closes.h"

#include <linux/file.h>

#include "compat.h"
#include "hooks.h"

struct request {
	struct file_lock lock;
	bool inserted;
};

static void lock_copied(struct file_lock *copy, struct file_lock *original)
{
	/* The kernel also copies a lock to split it, but that one is on a list. */
	if (list_empty(&compat_lock_field(original, list)))
		container_of(original, struct request, lock)->inserted = true;
}

static void lock_dropped(struct file_lock *lock)
{
	struct memsc_socket *socket =
		memsc_socket_of(sock_from_file(compat_lock_field(lock, file)));
	const void *files = compat_lock_field(lock, owner);

	if (READ_ONCE(socket->watched) != files)
		return;
	lock_sock(socket->sk);
	if (socket->outbox && socket->watched == files)
		memsc_channel_unbind(socket);
	release_sock(socket->sk);
}

static const struct file_lock_operations lock_operations = {
	.fl_copy_lock = lock_copied,
	.fl_release_private = lock_dropped,
};

/* True if the lock is a new one, and has not been merged with one of the program's. */
static bool set_lock(struct file *file, unsigned char type)
{
	struct request request = {};
	struct file_lock *lock = &request.lock;

	locks_init_lock(lock);
	compat_lock_field(lock, owner) = current->files;
	compat_lock_field(lock, file) = file;
	compat_lock_field(lock, flags) = FL_POSIX;
	compat_lock_field(lock, type) = type;
	lock->fl_start = OFFSET_MAX;
	lock->fl_end = OFFSET_MAX;
	lock->fl_ops = &lock_operations;
	return !posix_lock_file(file, lock, NULL) && request.inserted;
}

static bool is_open_as(struct file *file, int fd)
{
	struct file *now = fget(fd);

	if (now)
		fput(now);
	return now == file;
}

/*
 * For a locked socket that has just been given a channel. Returns 0, or -errno if the channel must
 * be unbound again.
 */
int memsc_closes_watch(struct memsc_socket *socket, struct file *file, int fd)
{
	/* An earlier channel may have left its lock. */
	if (READ_ONCE(file_inode(file)->i_flctx))
		set_lock(file, F_UNLCK);
	WRITE_ONCE(socket->watched, current->files);
	if (set_lock(file, F_RDLCK)) {
		/* A close takes the descriptor away before it looks for locks. */
		smp_mb();
		if (is_open_as(file, fd))
			return 0;
	}
	WRITE_ONCE(socket->watched, NULL);
	set_lock(file, F_UNLCK);
	return -EBUSY;
}
