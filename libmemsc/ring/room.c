// SPDX-License-Identifier: MIT
#include "room.h"

#include <asm/socket.h>
#include <linux/sock_diag.h>

/* More than the kernel adds to a send's bytes, beyond as much again. */
#define PACKET_OVERHEAD 2048

/* False if it is no socket. */
static bool read_buffer(long fd, unsigned int *used, unsigned int *capacity)
{
	unsigned int memory[SK_MEMINFO_VARS] = { 0 }, size = sizeof(memory);

	if (memsc_trap(__NR_getsockopt, fd, SOL_SOCKET, SO_MEMINFO, memory, &size))
		return false;
	/* TCP counts what it has queued, and the others what they have allocated. */
	*used = memory[SK_MEMINFO_WMEM_QUEUED] ?: memory[SK_MEMINFO_WMEM_ALLOC];
	*capacity = memory[SK_MEMINFO_SNDBUF];
	return true;
}

enum memsc_room memsc_socket_room(long fd)
{
	unsigned int used, capacity;

	if (!read_buffer(fd, &used, &capacity))
		return MEMSC_ROOM_UNKNOWN;
	if (used >= capacity)
		return MEMSC_ROOM_NONE;
	return used >= capacity / 4 ? MEMSC_ROOM_SOME : MEMSC_ROOM_AMPLE;
}

bool memsc_socket_takes(long fd, long size)
{
	unsigned int used, capacity;

	return read_buffer(fd, &used, &capacity) && used + 2 * size + PACKET_OVERHEAD <= capacity;
}
