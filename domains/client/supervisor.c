// SPDX-License-Identifier: MIT
#include "supervisor.h"

#include <sys/socket.h>

#include "files.h"

/* Another user may have made the socket's directory since `memsc run` checked it. */
static long check_peer(int connection)
{
	struct ucred peer = { .uid = -1 };
	socklen_t length = sizeof(peer);

	memsc_trap(__NR_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &length);
	return peer.uid == memsc_trap(__NR_geteuid) ? 0 : -EPERM;
}

long supervisor_connect(int service)
{
	const struct sockaddr_un *address = &services[service].supervisor;
	long fd = memsc_trap(__NR_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), error;

	if (fd >= 0)
		fd = file_hide(fd);
	if (fd < 0)
		return fd;
	do
		error = memsc_trap(__NR_connect, fd, address, sizeof(*address));
	while (error == -EINTR);
	error = error ?: check_peer(fd);
	if (error)
		file_close_hidden(fd);
	return error ?: fd;
}

static long hide_descriptors(const struct msghdr *message, struct grant *grant)
{
	const struct cmsghdr *header = CMSG_FIRSTHDR(message);
	size_t count = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
	long error = message->msg_flags & MSG_CTRUNC ? -EMFILE : 0;

	for (size_t i = 0; i < count; i++) {
		/* A lone descriptor is a connection. */
		size_t which = count == 1 ? DOMAIN_FD_CONNECTION : i;
		long fd = ((const int *)CMSG_DATA(header))[i];

		/* The padding of the buffer has room for one more. */
		if (which >= DOMAIN_FDS) {
			memsc_trap(__NR_close, fd);
			error = -EPROTO;
			continue;
		}
		fd = file_hide(fd);
		grant->fds[which] = fd < 0 ? -1 : fd;
		if (fd < 0)
			error = -EMFILE;
	}
	return error;
}

static long check_answer(const struct domain_answer *answer, enum domain_request request)
{
	if (answer->error)
		return answer->error > 0 && answer->error <= EHWPOISON ? -answer->error : -EPROTO;
	if (request == DOMAIN_ASK_CONNECTION || request == DOMAIN_ASK_SETTLE)
		return 0;
	return answer->channel && answer->channel < DOMAIN_SLOTS ? 0 : -EPROTO;
}

long supervisor_ask(int connection, enum domain_request request, struct grant *grant)
{
	char byte = request,
	     control[CMSG_SPACE(sizeof(grant->fds))] __attribute__((aligned(8))) = { 0 };
	struct iovec answer = { &grant->answer, sizeof(grant->answer) };
	struct msghdr message = { .msg_iov = &answer, .msg_iovlen = 1 };
	long result;

	*grant = (struct grant){ .fds = { [0 ... DOMAIN_FDS - 1] = -1 } };
	if (memsc_trap(__NR_sendto, connection, &byte, 1, MSG_NOSIGNAL) != 1)
		return -EPIPE;
	message.msg_control = control;
	message.msg_controllen = sizeof(control);
	do
		result = memsc_trap(__NR_recvmsg, connection, &message, MSG_CMSG_CLOEXEC);
	while (result == -EINTR);
	if (result != sizeof(grant->answer))
		return -EPIPE;
	result = hide_descriptors(&message, grant) ?: check_answer(&grant->answer, request);
	if (result)
		grant_close(grant);
	return result;
}

int grant_take(struct grant *grant, enum domain_descriptor which)
{
	int fd = grant->fds[which];

	grant->fds[which] = -1;
	return fd;
}

void grant_close(struct grant *grant)
{
	for (int which = 0; which < DOMAIN_FDS; which++)
		file_close_hidden(grant_take(grant, which));
}
