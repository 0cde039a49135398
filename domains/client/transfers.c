// SPDX-License-Identifier: MIT
#include "transfers.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "files.h"
#include "replies.h"
#include "session.h"
#include "unix.h"

/* As in the kernel. */
#define MAX_TRANSFER 0x7ffff000L
#define MAX_DATAGRAM 0xffff
#define MAX_CONTROL (64 * 1024UL)
#define NO_OFFSET (-1L)

struct transfer {
	struct remote_file file;
	bool sends;
	bool is_message; /* @flags are those of sockets, and not of preadv2() */
	const struct iovec
		*bad; /* the first buffer, if it is bad; at a file's end that is no error */
	int flags;
	long offset;
	struct msghdr *message;
	size_t part, within; /* the position in its parts */
};

/* With MSG_TRUNC, a stream discards its bytes, and a datagram's count may exceed the buffer. */
static bool truncates(const struct transfer *transfer)
{
	return transfer->is_message && !transfer->sends && (transfer->flags & MSG_TRUNC);
}

/* Copies between the arena and the next @size bytes of the program's buffers. */
static void copy_parts(struct transfer *transfer, char *arena, size_t size)
{
	while (size) {
		const struct iovec *part = &transfer->message->msg_iov[transfer->part];
		size_t length = min(size, part->iov_len - transfer->within);
		char *own = (char *)part->iov_base + transfer->within;

		copy_bytes(transfer->sends ? arena : own, transfer->sends ? own : arena, length);
		arena += length;
		size -= length;
		transfer->within += length;
		if (transfer->within == part->iov_len) {
			transfer->part++;
			transfer->within = 0;
		}
	}
}

/* Up to the first bad buffer, as a trap would stop there. */
static long total_size(struct transfer *transfer)
{
	const struct msghdr *message = transfer->message;
	long total = 0;

	if (message->msg_iovlen > UIO_MAXIOV)
		return transfer->is_message ? -EMSGSIZE : -EINVAL;
	if (message->msg_iovlen && is_bad(message->msg_iov))
		return -EFAULT;
	for (size_t i = 0; i < message->msg_iovlen; i++) {
		const struct iovec *part = &message->msg_iov[i];

		if ((long)part->iov_len < 0)
			return -EINVAL;
		if (part->iov_len && is_bad(part->iov_base)) {
			transfer->bad = total ? NULL : part;
			return total ?:
				       min((long)part->iov_len,
					   truncates(transfer) ? MAX_TRANSFER : (long)DOMAIN_PAGE);
		}
		total += min((long)part->iov_len, MAX_TRANSFER - total);
	}
	return total;
}

static long run_plain(const struct transfer *transfer, struct remote_call *call, struct iovec data)
{
	long fd = transfer->file.remote, address = (long)data.iov_base, offset = transfer->offset;
	bool sends = transfer->sends;

	if (transfer->is_message)
		return call_run(call, sends ? __NR_sendto : __NR_recvfrom, fd, address,
				data.iov_len, transfer->flags);
	if (transfer->flags)
		return call_run(call, sends ? __NR_pwritev2 : __NR_preadv2, fd,
				call_put(call, &data, sizeof(data)), 1, offset, 0, transfer->flags);
	if (offset != NO_OFFSET)
		return call_run(call, sends ? __NR_pwrite64 : __NR_pread64, fd, address,
				data.iov_len, offset);
	return call_run(call, sends ? __NR_write : __NR_read, fd, address, data.iov_len);
}

static bool take_header(struct msghdr *message, const struct msghdr *shared, const void *name,
			const void *control, int service)
{
	struct msghdr reply = { 0 };

	copy_bytes(&reply, shared, sizeof(reply));
	if (message->msg_name) {
		size_t size = min(reply.msg_namelen, message->msg_namelen);

		if (reply.msg_namelen > reply_longest(TYPE_ADDRESS, 0))
			return false;
		copy_bytes(message->msg_name, name, size);
		if (!reply_check(TYPE_ADDRESS, message->msg_name, size, service))
			return false;
		message->msg_namelen = reply.msg_namelen;
	}
	if (reply.msg_controllen > min(message->msg_controllen, MAX_CONTROL))
		return false;
	copy_bytes(message->msg_control, control, reply.msg_controllen);
	message->msg_controllen = reply.msg_controllen;
	message->msg_flags = reply.msg_flags;
	return reply_check(TYPE_CONTROL, message->msg_control, reply.msg_controllen, service);
}

static long run_with_header(const struct transfer *transfer, struct remote_call *call,
			    struct iovec data)
{
	struct msghdr *message = transfer->message, *shared = call_reserve(call, sizeof(*shared));
	size_t name_size = min(message->msg_namelen, sizeof(struct sockaddr_storage));
	size_t control_size = min(message->msg_controllen, MAX_CONTROL);
	void *name = call_reserve(call, name_size), *control = call_reserve(call, control_size);
	long result;

	if (control_size && is_bad(message->msg_control))
		return -EFAULT;
	if (transfer->sends) {
		copy_bytes(name, message->msg_name, message->msg_name ? name_size : 0);
		copy_bytes(control, message->msg_control, control_size);
	}
	*shared = (struct msghdr){
		.msg_name = message->msg_name ? (void *)call_address(call, name) : NULL,
		.msg_namelen = name_size,
		.msg_iov = (struct iovec *)call_put(call, &data, sizeof(data)),
		.msg_iovlen = 1,
		.msg_control = control_size ? (void *)call_address(call, control) : NULL,
		.msg_controllen = control_size,
	};
	result = call_run(call, transfer->sends ? __NR_sendmsg : __NR_recvmsg,
			  transfer->file.remote, call_address(call, shared), transfer->flags);
	if (result >= 0 && !transfer->sends &&
	    !take_header(message, shared, name, control, call->service))
		return service_failure(call->service);
	return result;
}

static long run_piece(struct transfer *transfer, struct remote_call *call, size_t size,
		      bool has_header)
{
	char *arena = call_reserve(call, size);
	struct iovec data = { transfer->bad ? transfer->bad->iov_base :
					      (void *)call_address(call, arena),
			      size };
	long result;

	if (transfer->sends && !transfer->bad)
		copy_parts(transfer, arena, size);
	/* The buffers keep their contents if the domain's kernel stores nothing. */
	if (truncates(transfer) && !transfer->bad) {
		struct transfer inward = *transfer;

		inward.sends = true;
		copy_parts(&inward, arena, size);
	}
	result = has_header ? run_with_header(transfer, call, data) :
			      run_plain(transfer, call, data);
	if (result > (long)size && (!truncates(transfer) || result > MAX_DATAGRAM))
		return service_failure(call->service);
	if (result > 0 && transfer->bad)
		return truncates(transfer) ? result : -EFAULT;
	if (result > 0 && !transfer->sends)
		copy_parts(transfer, arena, min((size_t)result, size));
	return result;
}

/* A receive takes what there is, unless it was told to wait for all. */
static bool goes_on(const struct transfer *transfer)
{
	return transfer->sends || !file_is_socket(transfer->file) ||
	       (transfer->is_message &&
		(transfer->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL);
}

static long run(struct transfer *transfer, bool has_header)
{
	const long largest = DOMAIN_ARENA_SIZE - MAX_CONTROL - DOMAIN_PAGE;
	bool is_socket = file_is_socket(transfer->file);
	long total = total_size(transfer), done = 0, result, size;
	struct remote_call call;

	result = total < 0 ?
			 total :
			 call_begin(&call, transfer->file.service, transfer->file.epoch, is_socket);
	if (result)
		return result;
	do {
		size = min(total - done, largest);
		result = run_piece(transfer, &call, size, has_header && !done);
		done += result > 0 ? result : 0;
		if (transfer->offset != NO_OFFSET)
			transfer->offset += size;
	} while (result == size && done < total && goes_on(transfer));
	call_end(&call);

	if (!done && result == -EPIPE && is_socket && transfer->sends &&
	    !(transfer->is_message && (transfer->flags & MSG_NOSIGNAL)))
		memsc_trap(__NR_tgkill, memsc_trap(__NR_getpid), memsc_trap(__NR_gettid), SIGPIPE);
	return done ?: result;
}

static long run_addressed(struct transfer *transfer, const long args[6])
{
	struct msghdr *message = transfer->message;
	socklen_t *length = transfer->sends || !args[4] ? NULL : (socklen_t *)args[5];
	long result;

	if (args[4] && !transfer->sends && !length)
		return -EFAULT;
	message->msg_name = (void *)args[4];
	message->msg_namelen = length ? *length : (socklen_t)args[5];
	if (args[4] && (int)message->msg_namelen < 0)
		return -EINVAL;
	result = run(transfer, args[4]);
	if (result >= 0 && length)
		*length = message->msg_namelen;
	return result;
}

static bool sends(long nr)
{
	return (memsc_traits(nr) & MEMSC_T_OUT) || nr == __NR_pwrite64 || nr == __NR_pwritev;
}

long transfer(long nr, const long args[6])
{
	struct remote_file file = file_of(args[0]);
	struct iovec part = { (void *)args[1], args[2] };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	struct transfer transfer = { file, sends(nr), .offset = NO_OFFSET, .message = &message };

	if (file.kind == FILE_HIDDEN)
		return -EBADF;
	if (file.kind != FILE_REMOTE)
		return unix_check(nr, args);
	switch (nr) {
	case __NR_recvmsg:
	case __NR_sendmsg:
		transfer.is_message = true;
		transfer.flags = args[2];
		transfer.message = (struct msghdr *)args[1];
		return is_bad(transfer.message) ? -EFAULT : run(&transfer, true);
	case __NR_recvfrom:
	case __NR_sendto:
		transfer.is_message = true;
		transfer.flags = args[3];
		return run_addressed(&transfer, args);
	case __NR_preadv2:
	case __NR_pwritev2:
		transfer.flags = args[5];
		transfer.offset = args[3];
		break;
	case __NR_pread64:
	case __NR_pwrite64:
	case __NR_preadv:
	case __NR_pwritev:
		if (args[3] < 0)
			return -EINVAL;
		transfer.offset = args[3];
		break;
	default:
		break;
	}
	if (nr != __NR_read && nr != __NR_write && nr != __NR_pread64 && nr != __NR_pwrite64) {
		message.msg_iov = part.iov_base;
		message.msg_iovlen = part.iov_len;
	}
	return run(&transfer, false);
}

/* As in the kernel, a timeout is looked at only after a message. */
long transfer_messages(long nr, const long args[6])
{
	const struct timespec *timeout = nr == __NR_recvmmsg ? (void *)args[4] : NULL;
	struct mmsghdr *messages = (struct mmsghdr *)args[1];
	unsigned int count = min((unsigned int)args[2], UIO_MAXIOV), done = 0;
	long one[6] = { args[0], 0, args[3] & ~MSG_WAITFORONE };
	__u64 deadline;

	if (file_of(args[0]).kind != FILE_REMOTE)
		return unix_check(nr, args);
	deadline = timeout ? trap_for_time() + memsc_nanoseconds(timeout) : 0;
	while (done < count) {
		long result;

		one[1] = (long)&messages[done];
		result = transfer(nr == __NR_recvmmsg ? __NR_recvmsg : __NR_sendmsg, one);
		if (result < 0)
			return done ?: result;
		messages[done++].msg_len = result;
		if (args[3] & MSG_WAITFORONE)
			one[2] |= MSG_DONTWAIT;
		if (timeout && trap_for_time() >= deadline)
			break;
	}
	return done;
}
