// SPDX-License-Identifier: MIT
/*
 * Reads, writes and accepts, made in pieces that do not block. O_NONBLOCK is of no use for that,
 * since other processes may share it. A piece is the call with MSG_DONTWAIT, or a substitute call
 * that has such a flag. Where there is neither, it is the call itself under a timer.
 */
#include "transfer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "thread.h"

/* The kernel's MAX_RW_COUNT. */
#define MOST_BYTES 0x7ffff000L
/*
 * Some calls would block on a file that polls as ready, such as a datagram to a full peer that the
 * socket is not connected to. After this many such attempts in a row, a thread waits in the call.
 */
#define FUTILE_ATTEMPTS 3

/* What a piece gives instead of a result, if it has done nothing. */
#define NOT_READY LONG_MIN
#define NO_MEANS (LONG_MIN + 1)

/* The arguments for what is left of a call, and the structures that they may point to. */
struct piece {
	long args[6];
	struct iovec buffer;
	struct msghdr message;
};

static bool is_plain(long nr)
{
	return nr == __NR_read || nr == __NR_write;
}

static bool is_vectored(long nr)
{
	return nr == __NR_readv || nr == __NR_writev || nr == __NR_preadv2 || nr == __NR_pwritev2;
}

/* Which argument has the MSG_* flags; 0 if none. */
static int flags_index(long nr)
{
	return memsc_traits(nr) & MEMSC_T_MSG2 ? 2 : memsc_traits(nr) & MEMSC_T_MSG3 ? 3 : 0;
}

/* Returns how many elements are left, at *@vector. One that has been begun is a piece by itself. */
static long skip(struct iovec **vector, long count, size_t done, struct iovec *begun)
{
	for (; count && done >= (*vector)->iov_len; count--)
		done -= (*vector)++->iov_len;
	if (!count || !done)
		return count;
	*begun = (struct iovec){ (char *)(*vector)->iov_base + done, (*vector)->iov_len - done };
	*vector = begun;
	return 1;
}

static long less(long size, long done, long most)
{
	return ((size_t)size < (size_t)most ? size : most) - done;
}

/* False if nothing is left. The kernel has read the structures before, so they can be read here. */
static bool cut(struct piece *piece, const struct call_attempt *call)
{
	const long nr = call->nr, *args = call->args, done = call->done;
	struct iovec *vector = (struct iovec *)args[1];
	long *rest = memcpy(piece->args, args, sizeof(piece->args));

	if (!done)
		return true;
	if (done >= MOST_BYTES)
		return false;
	/* A trap that has sent some bytes returns their number, and raises no SIGPIPE. */
	if (flags_index(nr) && (memsc_traits(nr) & MEMSC_T_OUT))
		rest[flags_index(nr)] |= MSG_NOSIGNAL;
	switch (nr) {
	case __NR_writev:
	case __NR_pwritev2:
		rest[2] = skip(&vector, args[2], done, &piece->buffer);
		rest[1] = (long)vector;
		return rest[2];
	case __NR_sendmsg:
		piece->message = *(const struct msghdr *)args[1];
		/* Control messages go with the first byte. */
		piece->message.msg_controllen = 0;
		piece->message.msg_iovlen = skip(&piece->message.msg_iov, piece->message.msg_iovlen,
						 done, &piece->buffer);
		rest[1] = (long)&piece->message;
		return piece->message.msg_iovlen;
	case __NR_sendmmsg:
		rest[1] += done * (long)sizeof(struct mmsghdr);
		return (rest[2] = less((unsigned int)args[2], done, IOV_MAX));
	case __NR_sendfile:
		return (rest[3] = less(args[3], done, MOST_BYTES));
	default:
		rest[1] += done;
		return (rest[2] = less(args[2], done, MOST_BYTES));
	}
}

/*
 * Puts a read or a write to the thread's seccomp filters and to the descriptor's mode, before its
 * substitute is made. With no buffer the call does nothing else. True if they end it, with *@result.
 */
static bool is_refused(long nr, const long args[6], long *result)
{
	/* Valgrind would report the buffer. */
	long count = memsc_under_valgrind() ? 0 : args[2];

	*result = memsc_trap(nr, args[0], -1L, count, args[3], args[4], args[5]);
	return *result != -EFAULT && (*result || count);
}

static long make_substitute(const struct call_attempt *call, const long args[6])
{
	long result = memsc_call_nowait(call->nr, args, call->file == MEMSC_FILE_SOCKET,
					call->done ? MSG_NOSIGNAL : 0);

	/* The file does not know the flag, or a filter the substitute. The call itself can tell. */
	if (result == -EOPNOTSUPP || result == -ENOSYS || result == -EPERM || result == -EACCES)
		return NO_MEANS;
	return result == -EAGAIN || result == -EINTR ? NOT_READY : result;
}

static long make_under_timer(long nr, const long args[6])
{
	long result;

	if (!memsc_call_briefly(nr, args, &result))
		return NO_MEANS;
	return result == -EINTR ? NOT_READY : result;
}

/* POLLERR alone may be only a notice in a socket's error queue, which ends no wait. */
static bool is_ready(const struct call_attempt *call)
{
	return memsc_file_events(call->args[0], call->writes) &
	       ~(call->file == MEMSC_FILE_SOCKET ? POLLERR : 0);
}

static long make_piece(const struct call_attempt *call, long args[6])
{
	bool first = !call->waited && !call->done;
	long nr = call->nr, result;

	if (flags_index(nr)) {
		args[flags_index(nr)] |= MSG_DONTWAIT;
		result = memsc_make_call(nr, args);
		return result == -EAGAIN ? NOT_READY : result;
	}
	if ((is_plain(nr) || is_vectored(nr)) && call->file != MEMSC_FILE_TERMINAL &&
	    !(call->exact && (call->writes || is_ready(call)))) {
		if (first && is_refused(nr, args, &result))
			return result;
		result = make_substitute(call, args);
		if (result != NO_MEANS)
			return result;
	}
	/* There is no telling what a signal would do to the device. */
	if (call->file == MEMSC_FILE_DEVICE)
		return NO_MEANS;
	/* A write may fit, and a socket's read may fail, although the file does not poll as ready. */
	if ((first && (call->writes || (call->file == MEMSC_FILE_SOCKET && !memsc_accepts(nr)))) ||
	    is_ready(call))
		return make_under_timer(nr, args);
	return NOT_READY;
}

/* Whether the next piece is a later one of a write to a socket, and so must raise no SIGPIPE. */
static bool resumes_write(const struct call_attempt *call)
{
	return call->done && call->writes && call->file == MEMSC_FILE_SOCKET &&
	       (is_plain(call->nr) || is_vectored(call->nr));
}

static long make_piece_quietly(const struct call_attempt *call, long args[6])
{
	bool was_blocked = memsc_block_sigpipe(true);
	long result = make_piece(call, args);

	if (result == -EPIPE)
		memsc_take_raised_signal();
	if (!was_blocked)
		memsc_block_sigpipe(false);
	return result;
}

static int message_flags(const struct call_attempt *call)
{
	return flags_index(call->nr) ? (int)call->args[flags_index(call->nr)] : 0;
}

static bool is_stream(long fd)
{
	return memsc_socket_option(fd, SO_TYPE) == SOCK_STREAM;
}

/* A read that does not block ignores SO_RCVLOWAT, so a read of such a socket has to block. */
static int low_water_mark(const struct call_attempt *call)
{
	return memsc_socket_option(call->args[0], SO_RCVLOWAT);
}

/* Whether a short read of a socket can be continued, so that only then does the mark matter. */
static bool can_read_on(const struct call_attempt *call)
{
	return call->nr == __NR_read ||
	       (call->nr == __NR_recvfrom && !(message_flags(call) & MSG_PEEK));
}

/* True if a trap would wait for more than the @count bytes read. The rest is then left to block. */
static bool stops_below_mark(struct call_attempt *call, long count)
{
	long size = call->args[2], mark;

	if (call->file != MEMSC_FILE_SOCKET || !can_read_on(call) || count <= 0 || count >= size)
		return false;
	mark = low_water_mark(call);
	if (count >= mark || !is_stream(call->args[0]) ||
	    memsc_file_never_waits(call->args[0], false))
		return false;
	call->args[2] = mark < size ? mark : size;
	call->done = count;
	return call->whole = true;
}

/* Whether the pieces of a call on a socket add up to the call. */
static bool socket_call_divides(struct call_attempt *call)
{
	int flags = message_flags(call);

	if (flags & (MSG_OOB | MSG_ERRQUEUE | MSG_FASTOPEN | MSG_ZEROCOPY))
		return false;
	if (call->writes || memsc_accepts(call->nr))
		return call->nr != __NR_sendmmsg || !is_stream(call->args[0]);
	if (call->nr == __NR_recvmmsg && !(flags & MSG_WAITFORONE))
		return false;
	if ((flags & MSG_WAITALL) && is_stream(call->args[0]))
		return call->whole = can_read_on(call);
	return can_read_on(call) || low_water_mark(call) <= 1;
}

/* Finds the call's direction and its kind of file. False if it waits for no other party. */
static bool may_wait(struct call_attempt *call)
{
	const long nr = call->nr, *args = call->args;

	call->writes = memsc_traits(nr) & MEMSC_T_OUT;
	if (flags_index(nr) || memsc_accepts(nr))
		call->file = MEMSC_FILE_SOCKET;
	else if (!call->file)
		call->file = memsc_file_of(args[0]);
	if (!memsc_has_peer(call->file) || (message_flags(call) & MSG_DONTWAIT))
		return false;
	if (is_plain(nr) && args[2] < 0)
		return false;
	if (nr == __NR_accept4)
		return !((int)args[3] & ~(SOCK_CLOEXEC | SOCK_NONBLOCK));
	if ((nr == __NR_preadv2 || nr == __NR_pwritev2) && (args[5] & MEMSC_RWF_NOWAIT))
		return false;
	return !(nr == __NR_read || is_vectored(nr)) || args[2];
}

static bool is_authorised(const struct call_attempt *call)
{
	int domain;

	if (memsc_accepts(call->nr) || call->nr == __NR_sendfile)
		return false;
	if (call->file != MEMSC_FILE_SOCKET || !call->writes)
		return call->file != MEMSC_FILE_DEVICE;
	/* Other sockets may pass the sender's credentials on. */
	domain = memsc_socket_option(call->args[0], SO_DOMAIN);
	return domain == AF_INET || domain == AF_INET6;
}

bool memsc_can_park(struct call_attempt *call)
{
	bool accepts = memsc_accepts(call->nr);
	long fd = call->args[0];

	if (call->can_park)
		return true;
	call->nonblocking = memsc_file_never_waits(fd, call->writes) ||
			    (accepts && !memsc_socket_option(fd, SO_ACCEPTCONN));
	if (call->nonblocking)
		return false;
	/* A poll knows nothing of a terminal's or a socket's time limit. */
	call->blocks =
		call->file == MEMSC_FILE_TERMINAL ||
		(call->file == MEMSC_FILE_SOCKET && memsc_socket_has_timeout(fd, call->writes));
	return call->can_park = !call->blocks;
}

/* Takes a piece's result. False if the call has ended. */
static bool goes_on(struct call_attempt *call, long moved)
{
	if (moved <= 0 || !call->whole) {
		call->result = call->done ?: moved;
		return false;
	}
	call->result = call->done += moved;
	call->futile = 0;
	return true;
}

static enum attempt_outcome not_ready(struct call_attempt *call)
{
	if (call->waited)
		return ++call->futile < FUTILE_ATTEMPTS ? ATTEMPT_PARKS : ATTEMPT_BLOCKS;
	call->waited = true;
	call->authorised = is_authorised(call);
	return ATTEMPT_PARKS;
}

static enum attempt_outcome make_pieces(struct call_attempt *call)
{
	struct piece piece;

	while (cut(&piece, call)) {
		long moved;

		/* A trap that has moved some bytes leaves a socket's error for the next call. */
		if (call->done && call->file == MEMSC_FILE_SOCKET &&
		    (~memsc_file_events(call->args[0], call->writes) & (POLLERR | POLLHUP)) == 0)
			break;
		/* Only the substitute for write() has MSG_NOSIGNAL. */
		moved = resumes_write(call) && (call->exact || !is_plain(call->nr)) ?
				make_piece_quietly(call, piece.args) :
				make_piece(call, piece.args);
		if (moved == NOT_READY)
			return not_ready(call);
		if (moved == NO_MEANS || (!call->whole && stops_below_mark(call, moved)))
			return ATTEMPT_BLOCKS;
		if (!goes_on(call, moved))
			break;
	}
	return ATTEMPT_ENDED;
}

enum attempt_outcome memsc_attempt_transfer(struct call_attempt *call)
{
	/* These wait for either of two files. */
	if (call->nr == __NR_splice || call->nr == __NR_tee) {
		long result = make_under_timer(call->nr, call->args);

		return result == NOT_READY || result == NO_MEANS ? ATTEMPT_BLOCKS :
								   attempt_end(call, result);
	}
	if (call->nonblocking || (!call->begun && !may_wait(call)))
		return attempt_end(call, call->done ?: memsc_make_call(call->nr, call->args));
	/* A substitute would shorten a range that the call itself may refuse. */
	if (is_plain(call->nr) && call->args[2] > MOST_BYTES)
		return ATTEMPT_BLOCKS;
	if (!call->begun && call->file == MEMSC_FILE_SOCKET && !socket_call_divides(call))
		return ATTEMPT_BLOCKS;
	call->whole |=
		call->writes && call->file != MEMSC_FILE_EVENTS && call->file != MEMSC_FILE_DEVICE;
	return make_pieces(call);
}

long memsc_attempt_blocking(struct call_attempt *call)
{
	struct piece piece;
	long moved;

	cut(&piece, call);
	moved = memsc_make_call(call->nr, piece.args);
	if (call->connecting && moved == -EALREADY)
		return -EINPROGRESS;
	if (moved == -EINTR)
		return moved;
	if (moved == -EPIPE && resumes_write(call))
		memsc_take_raised_signal();
	if (!goes_on(call, moved) || !cut(&piece, call))
		return call->result;
	/* Short of a timeout, it was a signal that cut the piece short, or an error that will last. */
	return memsc_socket_has_timeout(call->args[0], call->writes) ? call->result : -EINTR;
}

long memsc_transfer_once(long nr, const long args[6])
{
	struct call_attempt call = { .nr = nr };
	long result;

	memcpy(call.args, args, sizeof(call.args));
	if (memsc_file_never_waits(args[0], memsc_traits(nr) & MEMSC_T_OUT) || !may_wait(&call))
		return memsc_make_call(nr, args);
	result = make_piece(&call, call.args);
	if (result == NO_MEANS && is_ready(&call))
		return memsc_make_call(nr, args);
	return result == NOT_READY || result == NO_MEANS ? -EAGAIN : result;
}
