/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Makes a call non-blocking, for eBPF programs, which must never wait for another party. Most calls
 * have an argument for that, which the module and libmemsc both set here. Needs the constants of
 * <fcntl.h>, <sys/file.h>, <sys/ipc.h>, <sys/socket.h> and <sys/wait.h>.
 */
#ifndef MEMSC_NOWAIT_H
#define MEMSC_NOWAIT_H

#include <linux/futex.h>
#include <linux/types.h>

#include "memsc_traits.h"

enum memsc_nowait {
	MEMSC_NOWAIT_SAFE,
	MEMSC_NOWAIT_UNSURE, /* whether the call waits depends on the file */
	MEMSC_NOWAIT_BY_MODE, /* safe only if its pipes and sockets are non-blocking */
	MEMSC_NOWAIT_NEVER, /* waiting is what the call is for */
};

static inline int memsc_futex_waits(int command)
{
	command &= FUTEX_CMD_MASK;
	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

static inline enum memsc_nowait memsc_forbid_wait(long nr, unsigned int traits, __u64 args[6])
{
	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3)) {
		args[traits & MEMSC_T_MSG2 ? 2 : 3] |= MSG_DONTWAIT;
		return MEMSC_NOWAIT_SAFE;
	}
	switch (nr) {
#ifdef __NR_open
	case __NR_open:
		args[1] |= O_NONBLOCK;
		return MEMSC_NOWAIT_SAFE;
	case __NR_poll:
		args[2] = 0;
		return MEMSC_NOWAIT_SAFE;
	case __NR_epoll_wait:
		args[3] = 0;
		return MEMSC_NOWAIT_SAFE;
	case __NR_select:
#endif
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
	case __NR_mq_timedsend:
	case __NR_mq_timedreceive:
		return MEMSC_NOWAIT_NEVER;
	case __NR_openat:
	case __NR_open_by_handle_at:
		args[2] |= O_NONBLOCK;
		return MEMSC_NOWAIT_SAFE;
	case __NR_flock:
		args[1] |= LOCK_NB;
		return MEMSC_NOWAIT_SAFE;
	case __NR_fcntl:
		if ((int)args[1] == F_SETLKW)
			args[1] = F_SETLK;
		if ((int)args[1] == F_OFD_SETLKW)
			args[1] = F_OFD_SETLK;
		return MEMSC_NOWAIT_SAFE;
	case __NR_tee:
	case __NR_vmsplice:
		args[3] |= SPLICE_F_NONBLOCK;
		return MEMSC_NOWAIT_SAFE;
	case __NR_splice:
	case __NR_sendfile:
		return MEMSC_NOWAIT_BY_MODE;
	case __NR_futex:
		return memsc_futex_waits(args[1]) ? MEMSC_NOWAIT_NEVER : MEMSC_NOWAIT_SAFE;
	case __NR_wait4:
	case __NR_waitid:
		args[memsc_command_index(nr)] |= WNOHANG;
		return MEMSC_NOWAIT_SAFE;
	case __NR_msgsnd:
		args[3] |= IPC_NOWAIT;
		return MEMSC_NOWAIT_SAFE;
	case __NR_msgrcv:
		args[4] |= IPC_NOWAIT;
		return MEMSC_NOWAIT_SAFE;
	default:
		return traits & (MEMSC_T_IN | MEMSC_T_OUT | MEMSC_T_WAITS) ? MEMSC_NOWAIT_UNSURE :
									     MEMSC_NOWAIT_SAFE;
	}
}

#endif
