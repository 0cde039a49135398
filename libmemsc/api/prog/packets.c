// SPDX-License-Identifier: MIT
/* A program's packets, in user space, where they are plain buffers. */
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "pass.h"

/* The number of a packet that is not held and has a buffer, or -errno. */
static long vacant(struct memsc_pass *pass)
{
	for (int number = 0; number < MEMSC_PROG_MAX_PACKETS; number++) {
		struct memsc_packet *packet = &pass->prog->packets[number];
		int saved_errno = errno;

		if (packet->held)
			continue;
		packet->buffer = packet->buffer ?: malloc(MEMSC_PROG_MAX_PACKET);
		errno = saved_errno;
		return packet->buffer ? number : -ENOBUFS;
	}
	return memsc_pass_stop(pass, -ENOMEM);
}

static long hold(struct memsc_pass *pass, long number, long size)
{
	struct memsc_packet *packet = &pass->prog->packets[number];

	*packet = (struct memsc_packet){ .buffer = packet->buffer, .size = size, .held = true };
	return number;
}

/* Finds the thread's pass, and a packet of it that has those bytes. Returns 0 or -errno. */
static int find(struct memsc_pass **pass, struct memsc_packet **packet, unsigned long number,
		unsigned long offset, unsigned long size)
{
	int error = memsc_pass_enter(pass);
	unsigned long has;

	if (error)
		return error;
	if (number >= MEMSC_PROG_MAX_PACKETS || !(*pass)->prog->packets[number].held)
		return -EBADF;
	*packet = &(*pass)->prog->packets[number];
	has = (*packet)->size;
	return offset <= has && size <= has - offset ? 0 : -ERANGE;
}

/* Spends a call on a socket, which must be of the kind that the module would take. */
static long begin_call(struct memsc_pass *pass, long fd)
{
	int protocol = 0;
	socklen_t size = sizeof(protocol);
	long error = memsc_pass_spend(pass);

	if (error || fd == pass->udp_fd)
		return error;
	error = memsc_trap(__NR_getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size);
	if (error || protocol != IPPROTO_UDP)
		return error ?: -EPROTOTYPE;
	pass->udp_fd = fd;
	return 0;
}

long memsc_pass_allocate(long size)
{
	struct memsc_pass *pass;
	long number = memsc_pass_enter(&pass);

	if (number)
		return number;
	if (size < 0 || size > MEMSC_PROG_MAX_PACKET)
		return -EMSGSIZE;
	number = vacant(pass);
	if (number < 0)
		return number;
	memset(pass->prog->packets[number].buffer, 0, size);
	return hold(pass, number, size);
}

long memsc_pass_receive(long fd, long peer)
{
	socklen_t peer_size = sizeof(struct sockaddr_in6);
	struct memsc_pass *pass;
	long result, number = memsc_pass_enter(&pass) ?: vacant(pass);

	if (number < 0)
		return number;
	result = begin_call(pass, fd) ?:
			 memsc_trap(__NR_recvfrom, fd, pass->prog->packets[number].buffer,
				    MEMSC_PROG_MAX_PACKET, MSG_DONTWAIT, peer, &peer_size);
	return result < 0 ? result : hold(pass, number, result);
}

long memsc_pass_size(long number)
{
	struct memsc_packet *packet;
	struct memsc_pass *pass;

	return find(&pass, &packet, number, 0, 0) ?: packet->size;
}

long memsc_pass_read(long number, long offset, long to, long size)
{
	struct memsc_packet *packet;
	struct memsc_pass *pass;

	return find(&pass, &packet, number, offset, size) ?:
		       memsc_copy_out(pass, to, packet->buffer + packet->start + offset, size);
}

long memsc_pass_write(long number, long offset, long from, long size)
{
	struct memsc_packet *packet;
	struct memsc_pass *pass;

	return find(&pass, &packet, number, offset, size) ?:
		       memsc_copy_in(pass, packet->buffer + packet->start + offset, from, size);
}

long memsc_pass_trim(long number, long offset, long size)
{
	struct memsc_packet *packet;
	struct memsc_pass *pass;
	int error = find(&pass, &packet, number, offset, size);

	if (error)
		return error;
	packet->start += offset;
	packet->size = size;
	return 0;
}

long memsc_pass_resize(long number, long size)
{
	struct memsc_packet *packet;
	struct memsc_pass *pass;
	int error = find(&pass, &packet, number, 0, 0);

	if (error || size < 0 || size > MEMSC_PROG_MAX_PACKET)
		return error ?: -EMSGSIZE;
	if (packet->start + size > MEMSC_PROG_MAX_PACKET) {
		memmove(packet->buffer, packet->buffer + packet->start, packet->size);
		packet->start = 0;
	}
	if (size > packet->size)
		memset(packet->buffer + packet->start + packet->size, 0, size - packet->size);
	packet->size = size;
	return 0;
}

long memsc_pass_send(long fd, long number, long peer, long peer_size)
{
	struct memsc_packet *packet;
	struct memsc_pass *pass;
	long result = find(&pass, &packet, number, 0, 0);

	if (result)
		return result;
	result = begin_call(pass, fd) ?:
			 memsc_trap(__NR_sendto, fd, packet->buffer + packet->start, packet->size,
				    MSG_DONTWAIT | MSG_NOSIGNAL, peer, peer_size);
	packet->held = result == -EAGAIN;
	return result;
}

long memsc_pass_free(long number)
{
	struct memsc_packet *packet;
	struct memsc_pass *pass;
	int error = find(&pass, &packet, number, 0, 0);

	if (!error)
		packet->held = false;
	return error;
}
