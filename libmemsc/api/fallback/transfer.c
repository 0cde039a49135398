// SPDX-License-Identifier: MIT
/*
 * Reads, writes and accepts, made in pieces that do not block. O_NONBLOCK is of no use for that,
 * since other processes may share it. A piece is the call with MSG_DONTWAIT, or a twin of the call
 * that has such a flag. Where there is neither, it is the call itself under a timer.
 */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "attempt.h"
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

static bool accepts(long nr)
{
	return nr == __NR_accept || nr == __NR_accept4;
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
static bool cut(struct piece *piece, long nr, const long args[6], long done)
{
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
 * twin is made. With no buffer the call does nothing else. True if they end it, with *@result.
 */
static bool is_refused(long nr, const long args[6], long *result)
{
	/* Valgrind would report the buffer. */
	long count = memsc_under_valgrind() ? 0 : args[2];

	*result = memsc_trap(nr, args[0], -1L, count, args[3], args[4], args[5]);
	return *result != -EFAULT && (*result || count);
}

static long make_twin(long nr, const long args[6], const struct memsc_progress *progress)
{
	bool writes = progress->writes, full = nr == __NR_preadv2 || nr == __NR_pwritev2;
	struct iovec buffer = { (void *)args[1], args[2] };
	long result;

	/* Older kernels' sockets do not know RWF_NOWAIT. */
	if (is_plain(nr) && progress->file == MEMSC_FILE_SOCKET)
		result = memsc_trap(writes ? __NR_sendto : __NR_recvfrom, args[0], args[1], args[2],
				    MSG_DONTWAIT | (progress->done ? MSG_NOSIGNAL : 0));
	else
		result = memsc_trap(writes ? __NR_pwritev2 : __NR_preadv2, args[0],
				    is_plain(nr) ? (long)&buffer : args[1],
				    is_plain(nr) ? 1 : args[2], full ? args[3] : -1, 0,
				    (full ? args[5] : 0) | MEMSC_RWF_NOWAIT);
	/* The file does not know the flag, or a filter the twin. The call itself can say which. */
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
static bool is_ready(const long args[6], const struct memsc_progress *progress)
{
	return memsc_file_events(args[0], progress->writes) &
	       ~(progress->file == MEMSC_FILE_SOCKET ? POLLERR : 0);
}

static long make_piece(long nr, long args[6], const struct memsc_progress *progress)
{
	bool first = !progress->parked && !progress->done;
	long result;

	if (flags_index(nr)) {
		args[flags_index(nr)] |= MSG_DONTWAIT;
		result = memsc_make_call(nr, args);
		return result == -EAGAIN ? NOT_READY : result;
	}
	if ((is_plain(nr) || is_vectored(nr)) && progress->file != MEMSC_FILE_TERMINAL &&
	    !(progress->exact && (progress->writes || is_ready(args, progress)))) {
		if (first && is_refused(nr, args, &result))
			return result;
		result = make_twin(nr, args, progress);
		if (result != NO_MEANS)
			return result;
	}
	/* There is no telling what a signal would do to the device. */
	if (progress->file == MEMSC_FILE_DEVICE)
		return NO_MEANS;
	/* A write may fit, and a socket's read may fail, although the file does not poll as ready. */
	if ((first &&
	     (progress->writes || (progress->file == MEMSC_FILE_SOCKET && !accepts(nr)))) ||
	    is_ready(args, progress))
		return make_under_timer(nr, args);
	return NOT_READY;
}

static bool is_stream(long fd)
{
	return memsc_socket_option(fd, SO_TYPE) == SOCK_STREAM;
}

static bool asks_not_to_wait(long nr, const long args[6])
{
	if (flags_index(nr))
		return args[flags_index(nr)] & MSG_DONTWAIT;
	if (nr == __NR_accept4)
		return (int)args[3] & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
	if ((nr == __NR_preadv2 || nr == __NR_pwritev2) && (args[5] & MEMSC_RWF_NOWAIT))
		return true;
	return (nr == __NR_read || is_vectored(nr)) && !args[2];
}

/* Whether the pieces of a call on a socket add up to the call. */
static bool socket_call_divides(long nr, const long args[6], struct memsc_progress *progress)
{
	int flags = flags_index(nr) ? (int)args[flags_index(nr)] : 0;

	if (flags & (MSG_OOB | MSG_ERRQUEUE | MSG_FASTOPEN | MSG_ZEROCOPY))
		return false;
	if (progress->writes || accepts(nr))
		return nr != __NR_sendmmsg || !is_stream(args[0]);
	if (nr == __NR_recvmmsg && !(flags & MSG_WAITFORONE))
		return false;
	/* A read that does not block ignores the mark. */
	if (memsc_socket_option(args[0], SO_RCVLOWAT) > 1)
		return false;
	progress->whole = (flags & MSG_WAITALL) && is_stream(args[0]);
	return !progress->whole || (nr == __NR_recvfrom && !(flags & MSG_PEEK));
}

/* Whether the first attempt was all that depended on the caller. */
static bool is_portable(long nr, const long args[6], const struct memsc_progress *progress)
{
	int domain;

	if (accepts(nr) || nr == __NR_sendfile)
		return false;
	if (progress->file != MEMSC_FILE_SOCKET)
		return progress->file != MEMSC_FILE_DEVICE;
	if (!progress->writes)
		return true;
	/* Other sockets may pass the sender's credentials on. */
	domain = memsc_socket_option(args[0], SO_DOMAIN);
	return domain == AF_INET || domain == AF_INET6;
}

/* For a call that is not ready for the first time. */
static enum memsc_outcome prepare_to_wait(long nr, const long args[6],
					  struct memsc_progress *progress, long *result)
{
	if (memsc_file_never_waits(args[0], progress->writes) ||
	    (accepts(nr) && !memsc_socket_option(args[0], SO_ACCEPTCONN))) {
		*result = progress->done ?: memsc_make_call(nr, args);
		return MEMSC_ENDED;
	}
	/* These may have a time limit, of which a poll knows nothing. */
	if (progress->file == MEMSC_FILE_TERMINAL ||
	    (progress->file == MEMSC_FILE_SOCKET &&
	     memsc_socket_has_timeout(args[0], progress->writes)))
		return MEMSC_BLOCKS;
	progress->parked = true;
	progress->portable = is_portable(nr, args, progress);
	return MEMSC_PARKS;
}

/* Takes a piece's result. False if the call has ended, with *@result. */
static bool goes_on(struct memsc_progress *progress, long piece, long *result)
{
	if (piece <= 0 || !progress->whole) {
		*result = progress->done ?: piece;
		return false;
	}
	*result = progress->done += piece;
	progress->futile = 0;
	return true;
}

static enum memsc_outcome make_pieces(long nr, const long args[6], struct memsc_progress *progress,
				      long *result)
{
	struct piece piece;

	*result = progress->done;
	while (cut(&piece, nr, args, progress->done)) {
		long moved;

		/* A trap that has moved some bytes leaves a socket's error for the next call. */
		if (progress->done && progress->file == MEMSC_FILE_SOCKET &&
		    (~memsc_file_events(args[0], progress->writes) & (POLLERR | POLLHUP)) == 0)
			break;
		moved = make_piece(nr, piece.args, progress);
		if (moved == NO_MEANS)
			return MEMSC_BLOCKS;
		if (moved == NOT_READY && !progress->parked)
			return prepare_to_wait(nr, args, progress, result);
		if (moved == NOT_READY)
			return ++progress->futile < FUTILE_ATTEMPTS ? MEMSC_PARKS : MEMSC_BLOCKS;
		if (!goes_on(progress, moved, result))
			break;
	}
	return MEMSC_ENDED;
}

enum memsc_outcome memsc_attempt_transfer(long nr, const long args[6],
					  struct memsc_progress *progress, long *result)
{
	if (progress->file)
		return make_pieces(nr, args, progress, result);
	/* These wait for either of two files. */
	if (nr == __NR_splice || nr == __NR_tee) {
		*result = make_under_timer(nr, args);
		return *result == NOT_READY || *result == NO_MEANS ? MEMSC_BLOCKS : MEMSC_ENDED;
	}
	progress->writes = memsc_traits(nr) & MEMSC_T_OUT;
	progress->file =
		flags_index(nr) || accepts(nr) ? MEMSC_FILE_SOCKET : memsc_file_of(args[0]);
	if (!memsc_has_peer(progress->file) || asks_not_to_wait(nr, args)) {
		*result = memsc_make_call(nr, args);
		return MEMSC_ENDED;
	}
	if (progress->file == MEMSC_FILE_SOCKET && !socket_call_divides(nr, args, progress)) {
		progress->whole = false;
		return MEMSC_BLOCKS;
	}
	progress->whole |= progress->writes && progress->file != MEMSC_FILE_EVENTS &&
			   progress->file != MEMSC_FILE_DEVICE;
	return make_pieces(nr, args, progress, result);
}

long memsc_attempt_blocking(long nr, const long args[6], struct memsc_progress *progress)
{
	struct piece piece;
	long moved, result;

	cut(&piece, nr, args, progress->done);
	moved = memsc_make_call(nr, piece.args);
	if (nr == __NR_connect && progress->connecting && moved == -EALREADY)
		return -EINPROGRESS;
	if (moved == -EINTR)
		return moved;
	if (!goes_on(progress, moved, &result) || !cut(&piece, nr, args, progress->done))
		return result;
	/* Short of a timeout, it was a signal that cut the piece short, or an error that will last. */
	return memsc_socket_has_timeout(args[0], progress->writes) ? result : -EINTR;
}
