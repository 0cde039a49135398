// SPDX-License-Identifier: GPL-2.0
#include "io.h"

#include <linux/file.h>
#include <linux/fsnotify.h>
#include <linux/sched/xacct.h>
#include <linux/sizes.h>
#include <linux/uio.h>

#include "call/call.h"
#include "compat/compat.h"

struct attempt {
	struct file *file;
	struct socket *socket; /* or NULL */
	const u64 *args;
	size_t done;
	bool block;
	size_t wanted; /* out: the bytes left, for a call that does not end with fewer */
};

static bool writes_whole(const struct attempt *attempt)
{
	return attempt->socket ? attempt->socket->type == SOCK_STREAM :
				 S_ISFIFO(file_inode(attempt->file)->i_mode);
}

static long import_buffer(struct attempt *attempt, bool write, struct iov_iter *iter)
{
	void __user *buffer = u64_to_user_ptr(attempt->args[1]);
	size_t length = min_t(size_t, attempt->args[2], MAX_RW_COUNT);

	if (!access_ok(buffer, length))
		return -EFAULT;
	iov_iter_ubuf(iter, write ? ITER_SOURCE : ITER_DEST, buffer + attempt->done,
		      length - attempt->done);
	if (write && writes_whole(attempt))
		attempt->wanted = iov_iter_count(iter);
	return 0;
}

static unsigned int message_flags(const struct attempt *attempt, u32 flags)
{
	/* A trap that has sent some bytes returns their number, and raises no SIGPIPE. */
	return flags | (attempt->block ? 0 : MSG_DONTWAIT) | (attempt->done ? MSG_NOSIGNAL : 0);
}

/* For a later piece of a write() to a socket, whose write_iter() takes no MSG_NOSIGNAL. */
static long send_rest(struct attempt *attempt, struct iov_iter *iter)
{
	struct msghdr message = { .msg_iter = *iter };

	return kernel_function(__sys_sendmsg_sock)(attempt->socket, &message,
						   message_flags(attempt, 0));
}

/* As vfs_read() or vfs_write(), but with IOCB_NOWAIT: O_NONBLOCK belongs to the process. */
static long transfer_iter(struct attempt *attempt, bool write, struct iov_iter *iter)
{
	struct file *file = attempt->file;
	/* Sockets honour the flag on every kernel, but say so only on later ones. */
	bool forbid = !attempt->block && !attempt->socket && !(file->f_mode & FMODE_NOWAIT);
	long result = rw_verify_area(write ? WRITE : READ, file, NULL, iov_iter_count(iter));
	struct kiocb request;

	if (result)
		return result;
	init_sync_kiocb(&request, file);
	request.ki_flags |= attempt->block ? 0 : IOCB_NOWAIT;
	/* A page fault could lift the ban on sleep, and a pipe's writer sleeps after it has copied. */
	if (forbid && write)
		fault_in_iov_iter_readable(iter, SZ_1M);
	if (forbid)
		memsc_forbid_sleep();
	if (write && attempt->socket && attempt->done)
		result = send_rest(attempt, iter);
	else
		result = (write ? file->f_op->write_iter : file->f_op->read_iter)(&request, iter);
	if (forbid)
		memsc_allow_sleep();
	if (write && result > 0) {
		fsnotify_modify(file);
		add_wchar(current, result);
	} else if (result > 0) {
		fsnotify_access(file);
		add_rchar(current, result);
	}
	if (write)
		inc_syscw(current);
	else
		inc_syscr(current);
	return result;
}

static long transfer(struct attempt *attempt, bool write)
{
	char __user *buffer = u64_to_user_ptr(attempt->args[1]);
	struct file *file = attempt->file;
	struct iov_iter iter;
	long result;

	if (write ? file->f_op->write_iter : file->f_op->read_iter)
		return import_buffer(attempt, write, &iter) ?: transfer_iter(attempt, write, &iter);
	/* An eventfd, a timerfd or inotify, none of which is read or written in pieces. */
	if (!attempt->block)
		memsc_forbid_sleep();
	if (write)
		result = kernel_function(vfs_write)(file, buffer, attempt->args[2], NULL);
	else
		result = kernel_function(vfs_read)(file, buffer, attempt->args[2], NULL);
	memsc_allow_sleep();
	return result;
}

/* Reads a vector afresh, and skips what has been done. The caller frees *@vector. */
static long import_rest(struct attempt *attempt, bool write, const struct iovec __user *user,
			size_t count, struct iovec **vector, struct iov_iter *iter)
{
	long length = import_iovec(write ? ITER_SOURCE : ITER_DEST, user, count, UIO_FASTIOV,
				   vector, iter);

	if (length < 0)
		return length;
	iov_iter_advance(iter, min_t(size_t, attempt->done, length));
	if (write && writes_whole(attempt))
		attempt->wanted = iov_iter_count(iter);
	return 0;
}

static long transfer_vector(struct attempt *attempt, bool write)
{
	struct iovec fast[UIO_FASTIOV], *vector = fast;
	struct iov_iter iter;
	long result = import_rest(attempt, write, u64_to_user_ptr(attempt->args[1]),
				  attempt->args[2], &vector, &iter);

	if (result)
		return result;
	if (iov_iter_count(&iter))
		result = transfer_iter(attempt, write, &iter);
	kfree(vector);
	return result;
}

static long import_address(struct sockaddr_storage *address, u64 user, int length)
{
	return kernel_function(move_addr_to_kernel)(u64_to_user_ptr(user), length, address);
}

/* @args are the call's pointers to an address and to its length. */
static long export_address(const struct sockaddr_storage *address, int length, const u64 args[2])
{
	int __user *user_length = u64_to_user_ptr(args[1]);
	int room;

	if (get_user(room, user_length))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;
	if (copy_to_user(u64_to_user_ptr(args[0]), address,
			 min3(room, length, (int)sizeof(*address))))
		return -EFAULT;
	return put_user(length, user_length);
}

static long send_to(struct attempt *attempt)
{
	const u64 *args = attempt->args;
	struct sockaddr_storage address;
	struct msghdr message = {};
	long error = import_buffer(attempt, true, &message.msg_iter);

	if (!error && args[4]) {
		message.msg_name = &address;
		message.msg_namelen = args[5];
		error = import_address(&address, args[4], args[5]);
	}
	if (error)
		return error;
	return kernel_function(__sys_sendmsg_sock)(attempt->socket, &message,
						   message_flags(attempt, args[3]));
}

static long receive_from(struct attempt *attempt)
{
	const u64 *args = attempt->args;
	struct sockaddr_storage address;
	struct msghdr message = { .msg_name = args[4] ? &address : NULL };
	long result = import_buffer(attempt, false, &message.msg_iter);

	if (result)
		return result;
	if ((args[3] & MSG_WAITALL) && attempt->socket->type == SOCK_STREAM)
		attempt->wanted = iov_iter_count(&message.msg_iter);
	result = sock_recvmsg(attempt->socket, &message,
			      (u32)args[3] | (attempt->block ? 0 : MSG_DONTWAIT));
	if (result < 0 || !args[4] || attempt->done)
		return result;
	return export_address(&address, message.msg_namelen, args + 4) ?: result;
}

static long transfer_message(struct attempt *attempt, bool write)
{
	struct user_msghdr __user *user = u64_to_user_ptr(attempt->args[1]);
	struct iovec fast[UIO_FASTIOV], *vector = fast;
	unsigned int flags = message_flags(attempt, attempt->args[2]);
	struct sockaddr __user *sender;
	struct sockaddr_storage address;
	struct msghdr message = { .msg_name = &address };
	struct user_msghdr header;
	long result;

	if (copy_from_user(&header, user, sizeof(header)))
		return -EFAULT;
	/* Control messages go with the first byte. */
	if (attempt->done)
		header.msg_controllen = 0;
	result = kernel_function(__copy_msghdr)(&message, &header, write ? NULL : &sender);
	if (result)
		return result;
	result = import_rest(attempt, write, header.msg_iov, header.msg_iovlen, &vector,
			     &message.msg_iter);
	if (result)
		return result;
	if (write)
		result = kernel_function(__sys_sendmsg_sock)(attempt->socket, &message, flags);
	else
		result = kernel_function(__sys_recvmsg_sock)(attempt->socket, &message, user,
							     sender, flags);
	kfree(vector);
	return result;
}

/* Also stores the descriptor at @report, unless that is NULL. */
static long accept_one(struct attempt *attempt, int flags, int __user *report)
{
	struct file *accepted;
	int fd;

	if (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK))
		return -EINVAL;
	fd = get_unused_fd_flags(flags);
	if (fd < 0)
		return fd;
	if (report && put_user(fd, report)) {
		put_unused_fd(fd);
		return -EFAULT;
	}
	accepted = compat_accept(attempt->file, attempt->block ? 0 : O_NONBLOCK,
				 u64_to_user_ptr(attempt->args[1]),
				 u64_to_user_ptr(attempt->args[2]), flags);
	if (IS_ERR(accepted)) {
		put_unused_fd(fd);
		return PTR_ERR(accepted);
	}
	fd_install(fd, accepted);
	return fd;
}

/* For a shot. An error after the first connection is left for the next shot to meet. */
static long accept_many(struct attempt *attempt)
{
	int __user *array = u64_to_user_ptr(attempt->args[4]);
	long count = 0, result = array ? 0 : -EFAULT;

	for (; result >= 0 && count < attempt->args[5]; attempt->block = false) {
		result = accept_one(attempt, attempt->args[3], array + count);
		count += result >= 0;
	}
	return count ?: result;
}

/* Connecting again is how the outcome of a connection in progress is collected. */
static long connect_to(struct attempt *attempt, struct memsc_io *io)
{
	struct sockaddr_storage address;
	int length = attempt->args[2];
	long result = 0;

	if (!io->connecting)
		result = import_address(&io->peer, attempt->args[1], length);
	if (result)
		return result;
	/* A BPF program may rewrite the address that it is given. */
	memcpy(&address, &io->peer, length);
	result = kernel_function(__sys_connect_file)(attempt->file, &address, length,
						     attempt->block ? 0 : O_NONBLOCK);
	if (result == -EISCONN && io->connecting)
		return 0;
	if (attempt->block || (result != -EINPROGRESS && result != -EALREADY))
		return result;
	io->connecting |= result == -EINPROGRESS;
	return -EAGAIN;
}

static long one_piece(struct attempt *attempt, const struct memsc_entry *call, struct memsc_io *io)
{
	unsigned int nr = call->nr;

	switch (nr) {
	case __NR_read:
	case __NR_write:
		return transfer(attempt, nr == __NR_write);
	case __NR_readv:
	case __NR_preadv2:
		return transfer_vector(attempt, false);
	case __NR_writev:
	case __NR_pwritev2:
		return transfer_vector(attempt, true);
	case __NR_sendto:
		return send_to(attempt);
	case __NR_recvfrom:
		return receive_from(attempt);
	case __NR_sendmsg:
	case __NR_recvmsg:
		return transfer_message(attempt, nr == __NR_sendmsg);
	case __NR_accept:
		return accept_one(attempt, 0, NULL);
	case __NR_accept4:
		if (call->flags & MEMSC_ENTRY_SHOT)
			return accept_many(attempt);
		return accept_one(attempt, attempt->args[3], NULL);
	default:
		return connect_to(attempt, io);
	}
}

/*
 * Does as much of the call as can be done now or, with @block, until an interrupt. True if the call
 * has ended. Not for one with MEMSC_TEST_POLL_ONLY or MEMSC_TEST_NONE.
 */
bool memsc_io_try(struct memsc_io *io, struct file *file, const struct memsc_entry *call,
		  bool block, long *result)
{
	struct attempt attempt = {
		.file = file,
		.socket = sock_from_file(file),
		.args = call->args,
		.done = io->done,
		.block = block,
	};
	long piece = one_piece(&attempt, call, io);

	if (memsc_call_cut_short(piece) || (piece == -EAGAIN && !block))
		return false;
	if (piece > 0 && piece < attempt.wanted) {
		io->done += piece;
		*result = io->done;
		/* Unless it was interrupted, a blocking call that came up short has timed out. */
		return block && !signal_pending(current);
	}
	*result = io->done ? io->done + max(piece, 0L) : piece;
	return true;
}

/* Takes back a connection in progress. False if it is too late, and the call has a *@result. */
bool memsc_io_disconnect(struct memsc_io *io, struct file *file, const struct memsc_entry *call,
			 long *result)
{
	struct sockaddr_storage nowhere = { .ss_family = AF_UNSPEC };

	if (memsc_io_try(io, file, call, false, result))
		return false;
	*result = -EINTR;
	if (kernel_function(__sys_connect_file)(file, &nowhere, sizeof(nowhere), O_NONBLOCK))
		return false;
	/* Disconnecting leaves ECONNRESET for the next call on the socket. */
	sock_error(sock_from_file(file)->sk);
	return true;
}
