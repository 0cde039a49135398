// SPDX-License-Identifier: GPL-2.0
#include "blocking.h"

#include <linux/file.h>
#include <linux/pipe_fs_i.h>
#include <linux/sched/signal.h>
#include <linux/splice.h>
#include <net/sock.h>

static bool asks_not_to_wait(const struct memsc_entry *call, unsigned int traits)
{
	/* The last two are only ever collected, never waited for. */
	u64 flags = MSG_DONTWAIT | (traits & MEMSC_T_IN ? MSG_ERRQUEUE | MSG_OOB : 0);

	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3))
		return call->args[traits & MEMSC_T_MSG2 ? 2 : 3] & flags;
	switch (call->nr) {
	case __NR_preadv2:
	case __NR_pwritev2:
		/* With an offset they fail on a polled file. */
		return call->args[3] != -1 || (call->args[5] & (__force u32)RWF_NOWAIT);
	case __NR_splice:
		return call->args[5] & SPLICE_F_NONBLOCK;
	case __NR_tee:
		return call->args[3] & SPLICE_F_NONBLOCK;
	default:
		return false;
	}
}

static struct file *get_socket(int fd)
{
	struct file *file = fget(fd);

	if (!file || sock_from_file(file))
		return file;
	fput(file);
	return NULL;
}

/*
 * The polled file that the call may wait for, with a reference, or NULL. It is in blocking mode,
 * unless the call is a shot. *@events are those that end the wait.
 */
struct file *memsc_blocking_file(const struct memsc_entry *call, unsigned int traits,
				 __poll_t *events)
{
	*events = (traits & MEMSC_T_IN ? EPOLLIN | EPOLLRDHUP : EPOLLOUT) | EPOLLERR | EPOLLHUP;
	if (call->flags & MEMSC_ENTRY_SHOT)
		return get_socket(call->args[0]);
	if (call->nr != __NR_connect &&
	    (!(traits & (MEMSC_T_IN | MEMSC_T_OUT)) || asks_not_to_wait(call, traits)))
		return NULL;
	return memsc_file_get_polled(call->args[0]);
}

/* @length is 0 if it is not known. */
static enum memsc_blocking_test receive_test(struct socket *socket, size_t length)
{
	struct sock *sk = socket->sk;
	int low_water = READ_ONCE(sk->sk_rcvlowat);

	/* A non-blocking read ignores the mark, and a blocking one that asks for less ends below it. */
	if (low_water > 1)
		return length >= low_water ? MEMSC_TEST_POLL_ONLY : MEMSC_TEST_NONE;
	if (!skb_queue_empty_lockless(&sk->sk_receive_queue))
		return MEMSC_TEST_READY;
	if (length && socket->type == SOCK_STREAM && READ_ONCE(sk->sk_state) == TCP_ESTABLISHED)
		return MEMSC_TEST_POLL_FIRST;
	return MEMSC_TEST_TRY;
}

static enum memsc_blocking_test read_pipe_test(const struct pipe_inode_info *pipe, size_t length)
{
	if (READ_ONCE(pipe->head) != READ_ONCE(pipe->tail))
		return MEMSC_TEST_READY;
	/* Without a writer a read ends at once, though a FIFO may not poll as ready. */
	return length && READ_ONCE(pipe->writers) ? MEMSC_TEST_POLL_FIRST : MEMSC_TEST_TRY;
}

/* The bytes that a sendfile() would move, or 0 if there is no telling. */
static size_t sendfile_length(const u64 *args)
{
	loff_t __user *offset = u64_to_user_ptr(args[2]);
	struct file *input = fget(args[1]);
	loff_t start, left = 0;

	if (!input)
		return 0;
	start = READ_ONCE(input->f_pos);
	if (!offset || !get_user(start, offset))
		left = i_size_read(file_inode(input)) - start;
	fput(input);
	return left > 0 ? min_t(u64, left, args[3]) : 0;
}

/* A socket stops polling as writable long before a send has to wait. */
static bool has_room(const struct sock *sk, size_t length)
{
	int used = max(READ_ONCE(sk->sk_wmem_queued), sk_wmem_alloc_get(sk));

	return used + length <= READ_ONCE(sk->sk_sndbuf);
}

/* For a call that has no non-blocking form. @sink is the socket that it sends on, or NULL. */
static enum memsc_blocking_test untried_test(const struct memsc_entry *call, struct socket *sink)
{
	const u64 *args = call->args;
	size_t length = 1; /* or 0 if the call does not wait for its first file */

	switch (call->nr) {
	case __NR_splice:
		length = args[4] && memsc_file_is_blocking(args[2]);
		break;
	case __NR_tee:
		length = args[2] && memsc_file_is_blocking(args[1]);
		break;
	case __NR_sendfile:
		length = sendfile_length(args);
		break;
	case __NR_sendmmsg:
	case __NR_recvmmsg:
		length = !!(u32)args[2];
		break;
	}
	if (!length || (sink && has_room(sink->sk, length)))
		return MEMSC_TEST_NONE;
	return MEMSC_TEST_POLL_ONLY;
}

/* A shot is always tried in the end. Only a poll knows of SO_RCVLOWAT. */
static enum memsc_blocking_test shot_test(struct socket *socket, const struct memsc_entry *call)
{
	enum memsc_blocking_test test;

	if (call->nr == __NR_accept4 || (call->args[3] & MSG_DONTWAIT))
		return MEMSC_TEST_READY;
	test = receive_test(socket, 1);
	return test == MEMSC_TEST_NONE ? MEMSC_TEST_POLL_FIRST : test;
}

/* @file is from memsc_blocking_file(). */
enum memsc_blocking_test memsc_blocking_test(struct file *file, const struct memsc_entry *call,
					     unsigned int traits)
{
	struct socket *socket = sock_from_file(file);
	bool is_pipe = S_ISFIFO(file_inode(file)->i_mode);
	bool reads = traits & MEMSC_T_IN;
	u32 flags = 0;

	if (call->flags & MEMSC_ENTRY_SHOT)
		return shot_test(socket, call);
	if (!(file->f_mode & (reads ? FMODE_READ : FMODE_WRITE)))
		return MEMSC_TEST_NONE;
	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3)) {
		flags = call->args[traits & MEMSC_T_MSG2 ? 2 : 3];
		if (!socket || (flags & MSG_CMSG_COMPAT))
			return MEMSC_TEST_NONE;
	}

	switch (call->nr) {
	case __NR_read:
	case __NR_write:
		if (!access_ok(u64_to_user_ptr(call->args[1]), call->args[2]))
			return MEMSC_TEST_NONE;
		if (!reads)
			return MEMSC_TEST_TRY;
		if (socket)
			return receive_test(socket, call->args[2]);
		return is_pipe ? read_pipe_test(file->private_data, call->args[2]) : MEMSC_TEST_TRY;
	case __NR_preadv2:
	case __NR_pwritev2:
		if ((u32)call->args[5])
			return untried_test(call, reads ? NULL : socket);
		fallthrough;
	case __NR_readv:
	case __NR_writev:
		if (socket)
			return reads ? receive_test(socket, 0) : MEMSC_TEST_TRY;
		return is_pipe ? MEMSC_TEST_TRY : MEMSC_TEST_POLL_ONLY;
	case __NR_recvfrom:
		if ((flags & MSG_WAITALL) && (flags & MSG_PEEK))
			return MEMSC_TEST_POLL_ONLY;
		return receive_test(socket, call->args[2]);
	case __NR_recvmsg:
		/* A second piece would overwrite the first one's control messages. */
		if ((flags & MSG_WAITALL) && socket->type == SOCK_STREAM)
			return MEMSC_TEST_POLL_ONLY;
		return receive_test(socket, 0);
	case __NR_sendto:
	case __NR_sendmsg:
		/* These flags would apply to each piece, not to the whole. */
		if (flags & (MSG_FASTOPEN | MSG_ZEROCOPY | MSG_OOB))
			return untried_test(call, socket);
		return MEMSC_TEST_TRY;
	case __NR_accept:
	case __NR_accept4:
	case __NR_connect:
		return socket ? MEMSC_TEST_TRY : MEMSC_TEST_NONE;
	default:
		return untried_test(call, reads ? NULL : socket);
	}
}

/* Whether the call would block now or, where only making it would tell, might. Not for opens. */
bool memsc_call_would_block(const struct memsc_entry *call, unsigned int traits,
			    enum memsc_file_kind first)
{
	unsigned int command = call->args[1];
	struct socket *socket;
	struct file *file;
	__poll_t events;
	bool blocks;

	if (call->nr == __NR_flock)
		return !(command & (LOCK_NB | LOCK_UN));
	if (call->nr == __NR_fcntl)
		return command == F_SETLKW || command == F_OFD_SETLKW;
	if (first != MEMSC_FILE_POLLED)
		return false;
	file = memsc_blocking_file(call, traits, &events);
	if (!file)
		return false;
	socket = sock_from_file(file);
	if (call->nr == __NR_connect)
		blocks = socket && socket->type != SOCK_DGRAM;
	else
		blocks = !(vfs_poll(file, NULL) & events);
	fput(file);
	return blocks;
}

/*
 * Until memsc_allow_sleep(), the current thread's calls return where they would sleep interruptibly.
 * This looks like a signal, which every call must survive. TIF_NOTIFY_SIGNAL would not do: it ignores
 * the signal mask, with which SMB and others guard a request, even one made for a page fault. Such a
 * change of the mask ends the ban early.
 */
void memsc_forbid_sleep(void)
{
	set_thread_flag(TIF_SIGPENDING);
}

/* This also clears the flag of a worker's interrupt, whose task work stays pending. */
void memsc_allow_sleep(void)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);

	spin_lock_irq(&sighand->siglock);
	recalc_sigpending();
	spin_unlock_irq(&sighand->siglock);
}
