// SPDX-License-Identifier: GPL-2.0
/*
 * A channel goes by a descriptor's number, which may mean another file after a close. A socket
 * hears only of its last close, but every close drops the process's record locks on the file. So the
 * module takes a read lock on the last possible byte, and acts when that is dropped. The lock names
 * no process, and so does not show in /proc/locks. It gives way to any that conflicts with it.
 */
#include "closes.h"

#include <linux/fdtable.h>
#include <linux/module.h>
#include <linux/wait_bit.h>

#include "call/files.h"
#include "compat/compat.h"
#include "hooks.h"

struct lock_request {
	struct file_lock lock;
	bool inserted;
};

static void lock_copied(struct file_lock *copy, struct file_lock *original)
{
	/* The kernel also copies a lock to split it, but that one is on a list. */
	if (list_empty(&compat_lock_field(original, list)))
		container_of(original, struct lock_request, lock)->inserted = true;
}

/*
 * The kernel frees a descriptor's number before it drops the locks. In between, a holder that still
 * has the channel can be given that number, and defer a send that is meant for the new file.
 */
static bool may_have_misled_holder(struct memsc_socket *socket, struct file *file)
{
	const struct memsc_holder *holder = &socket->holder;

	/* The library watches closes only while the outbox runs, so an older holder does not count. */
	if (!READ_ONCE(socket->outbox->running) || socket->run != READ_ONCE(socket->outbox->runs))
		return false;
	return holder->task && holder->task != current &&
	       !(READ_ONCE(holder->task->flags) & PF_EXITING) && holder->files == current->files &&
	       !memsc_file_is_open_as(file, holder->fd);
}

static void lock_dropped(struct file_lock *lock)
{
	struct file *file = compat_lock_field(lock, file);
	struct memsc_socket *socket = memsc_socket_of(sock_from_file(file));
	const void *files = compat_lock_field(lock, owner);
	bool held;

	if (READ_ONCE(socket->watched) != files)
		return;
	held = memsc_channel_revoke(socket);
	lock_sock(socket->sk);
	if (socket->outbox && socket->watched == files) {
		if (held && may_have_misled_holder(socket, file))
			memsc_outbox_bar(socket->outbox);
		memsc_channel_unbind(socket);
	}
	release_sock(socket->sk);
}

static const struct file_lock_operations lock_operations = {
	.fl_copy_lock = lock_copied,
	.fl_release_private = lock_dropped,
};

static int set_lock(struct file *file, fl_owner_t owner, unsigned char type);

/* The lock that lock_gives_way() has found, for remove_lock(), which the same thread calls next. */
static struct {
	struct task_struct *task;
	struct file *file;
	fl_owner_t owner;
} conflict;

/*
 * Whether the module's lock yields to a conflicting request. It does unless it has grown, which
 * means that it was merged with one of the program's own locks.
 */
static bool lock_gives_way(struct file_lock *lock)
{
	if (lock->fl_start != OFFSET_MAX)
		return false;
	if (!cmpxchg(&conflict.task, NULL, current)) {
		conflict.file = compat_lock_field(lock, file);
		conflict.owner = compat_lock_field(lock, owner);
	}
	return true;
}

/*
 * Removes the lock that has yielded. The conflicting request keeps the file open, and the kernel
 * retries it afterwards. So if another thread was using @conflict, it is enough to wait.
 */
static void remove_lock(void)
{
	struct file *file = conflict.file;
	fl_owner_t owner = conflict.owner;

	if (cmpxchg(&conflict.task, current, NULL) == current) {
		wake_up_var(&conflict);
		set_lock(file, owner, F_UNLCK);
	} else {
		wait_var_event(&conflict, !READ_ONCE(conflict.task));
	}
}

static const struct lock_manager_operations manager_operations = {
	.lm_mod_owner = THIS_MODULE,
	.lm_lock_expirable = lock_gives_way,
	.lm_expire_lock = remove_lock,
};

/* Takes or drops the lock. Returns 0 if it is new and unmerged with the program's, else -errno. */
static int set_lock(struct file *file, fl_owner_t owner, unsigned char type)
{
	struct lock_request request = {};
	struct file_lock *lock = &request.lock;
	int error;

	locks_init_lock(lock);
	compat_lock_field(lock, owner) = owner;
	compat_lock_field(lock, file) = file;
	compat_lock_field(lock, flags) = FL_POSIX;
	compat_lock_field(lock, type) = type;
	lock->fl_start = OFFSET_MAX;
	lock->fl_end = OFFSET_MAX;
	lock->fl_ops = &lock_operations;
	lock->fl_lmops = &manager_operations;
	error = posix_lock_file(file, lock, NULL);
	if (error == -ENOMEM || error == -ENOLCK)
		return -ENOMEM;
	return !error && request.inserted ? 0 : -EBUSY;
}

/*
 * close() removes the descriptor and then looks for locks, with no barrier in between. So only the
 * table's lock makes sure that one side sees the other, as in fcntl_setlk().
 */
static bool is_still_open(struct file *file, int fd)
{
	bool open;

	spin_lock(&current->files->file_lock);
	open = memsc_file_is_open_as(file, fd);
	spin_unlock(&current->files->file_lock);
	return open;
}

/*
 * Arranges for a close of @fd to unbind the channel. The socket is locked, and has just been bound.
 * Returns 0, or -errno if the caller must unbind it again.
 */
int memsc_closes_watch(struct memsc_socket *socket, struct file *file, int fd)
{
	int error;

	/* An earlier channel may have left its lock. */
	if (READ_ONCE(file_inode(file)->i_flctx))
		set_lock(file, current->files, F_UNLCK);
	WRITE_ONCE(socket->watched, current->files);
	error = set_lock(file, current->files, F_RDLCK);
	if (!error && is_still_open(file, fd))
		return 0;
	WRITE_ONCE(socket->watched, NULL);
	set_lock(file, current->files, F_UNLCK);
	return error ?: -EBUSY;
}
