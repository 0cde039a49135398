// SPDX-License-Identifier: MIT
#include "room.h"

#include <asm/socket.h>
#include <linux/sock_diag.h>

enum memsc_room memsc_socket_room(long fd)
{
	unsigned int memory[SK_MEMINFO_VARS] = { 0 }, size = sizeof(memory), used;

	if (memsc_trap(__NR_getsockopt, fd, SOL_SOCKET, SO_MEMINFO, memory, &size))
		return MEMSC_ROOM_UNKNOWN;
	/* TCP counts what it has queued, and the others what they have allocated. */
	used = memory[SK_MEMINFO_WMEM_QUEUED] ?: memory[SK_MEMINFO_WMEM_ALLOC];
	if (used >= memory[SK_MEMINFO_SNDBUF])
		return MEMSC_ROOM_NONE;
	return used >= memory[SK_MEMINFO_SNDBUF] / 4 ? MEMSC_ROOM_SOME : MEMSC_ROOM_AMPLE;
}
