// SPDX-License-Identifier: MIT
#include "attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ipc.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "memsc_nowait.h"
#include "thread.h"

/* Opening a FIFO waits for its other end, a regular file for a lease, and a device for anything. */
static enum attempt_outcome attempt_open(struct call_attempt *call)
{
	const long nr = call->nr, *args = call->args;
	enum memsc_file file = memsc_file_to_open(nr, args);
	int flags = memsc_open_flags_index(nr);
	long changed[6], result;

	/* Some devices remember the thread that opened them, and a helper is soon gone. */
	if (file == MEMSC_FILE_DEVICE && memsc_call_briefly(nr, args, &result) && result != -EINTR)
		return attempt_end(call, result);
	if (memsc_has_peer(file) || (file == MEMSC_FILE_REGULAR && !flags))
		return ATTEMPT_BLOCKS;
	if (file != MEMSC_FILE_REGULAR)
		return attempt_end(call, memsc_make_call(nr, args));
	memcpy(changed, args, sizeof(changed));
	changed[flags] |= O_NONBLOCK;
	result = memsc_make_call(nr, changed);
	if (result >= 0)
		memsc_trap(__NR_fcntl, result, F_SETFL, args[flags]);
	call->opened_regular = result >= 0;
	return result == -EAGAIN ? ATTEMPT_BLOCKS : attempt_end(call, result);
}

long memsc_connect_at_once(const long args[6])
{
	long flags = memsc_trap(__NR_fcntl, args[0], F_GETFL), result;

	if (flags < 0 || (flags & O_NONBLOCK))
		return memsc_make_call(__NR_connect, args);
	memsc_trap(__NR_fcntl, args[0], F_SETFL, flags | O_NONBLOCK);
	result = memsc_make_call(__NR_connect, args);
	memsc_trap(__NR_fcntl, args[0], F_SETFL, flags);
	return result;
}

/* Connecting again is how the outcome of a connection in progress is collected. */
static enum attempt_outcome attempt_connect(struct call_attempt *call)
{
	long fd = call->args[0], result = memsc_connect_at_once(call->args);

	if (result == -EISCONN && call->connecting)
		result = 0;
	if ((result != -EINPROGRESS && result != -EALREADY && result != -EAGAIN) ||
	    memsc_file_never_waits(fd, true))
		return attempt_end(call, result);
	call->connecting |= result == -EINPROGRESS;
	/* No poll tells when a Unix listener has room again. */
	if (result != -EINPROGRESS || memsc_socket_has_timeout(fd, true))
		return ATTEMPT_BLOCKS;
	call->writes = call->can_park = call->authorised = true;
	return ATTEMPT_PARKS;
}

void memsc_attempt_abandon(const struct call_attempt *call)
{
	static const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	if (!call->connecting)
		return;
	memsc_trap(__NR_connect, call->args[0], &nowhere, sizeof(nowhere));
	/* Disconnecting leaves ECONNRESET for the next call on the socket. */
	memsc_socket_option(call->args[0], SO_ERROR);
}

/* Tries a wait with a deadline that has passed. A relative timeout of 0 would sleep for the timer's slack. */
static enum attempt_outcome attempt_futex_wait(struct call_attempt *call)
{
	static const struct timespec long_ago;
	const long *args = call->args;
	long command = FUTEX_WAIT_BITSET | (args[1] & FUTEX_PRIVATE_FLAG), result;
	long bits = (args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ? FUTEX_BITSET_MATCH_ANY : args[5];
	int zero = 0;

	/* A trap judges the call's own timeout first. */
	result = args[3] ? memsc_trap(__NR_futex, &zero, args[1], 1, args[3], 0, bits) : -EAGAIN;
	if (result == -EAGAIN)
		result = memsc_trap(__NR_futex, args[0], command, args[2], &long_ago, 0, bits);
	return result == -ETIMEDOUT || result == -EINTR ? ATTEMPT_BLOCKS :
							  attempt_end(call, result);
}

/* With WNOHANG, only its siginfo tells whether there was a child to report. */
static enum attempt_outcome attempt_waitid(struct call_attempt *call)
{
	const long *args = call->args;
	siginfo_t own = { 0 }, *info = args[2] ? (siginfo_t *)args[2] : &own;
	long result = memsc_trap(__NR_waitid, args[0], args[1], info, args[3] | WNOHANG, args[4]);

	return result || info->si_pid || (args[3] & WNOHANG) ? attempt_end(call, result) :
							       ATTEMPT_BLOCKS;
}

/* Locks, polls, message queues and wait4() have an argument that forbids waiting. */
static enum attempt_outcome attempt_by_argument(struct call_attempt *call)
{
	long nr = call->nr, result;
	bool polls = !(memsc_traits(nr) & MEMSC_T_FD0) && nr != __NR_msgsnd && nr != __NR_msgrcv;
	__u64 changed[6];

	memcpy(changed, call->args, sizeof(changed));
	/* The flag would cut a vmsplice() short, and would stay with the file that is opened. */
	if (nr == __NR_vmsplice || nr == __NR_open_by_handle_at ||
	    memsc_forbid_wait(nr, memsc_traits(nr), changed) != MEMSC_NOWAIT_SAFE)
		return ATTEMPT_BLOCKS;
	result = memsc_make_call(nr, (const long *)changed);
	if (result == -EINTR || (memcmp(changed, call->args, sizeof(changed)) != 0 &&
				 (polls ? !result : result == -EAGAIN || result == -ENOMSG)))
		return ATTEMPT_BLOCKS;
	return attempt_end(call, result);
}

static bool close_lingers(const struct call_attempt *call)
{
	return (!call->file || call->file == MEMSC_FILE_SOCKET) &&
	       memsc_socket_lingers(call->args[0]);
}

enum attempt_outcome memsc_attempt(struct call_attempt *call, bool ordered)
{
	unsigned int traits = memsc_traits(call->nr);

	if (traits & (MEMSC_T_IN | MEMSC_T_OUT))
		return memsc_attempt_transfer(call);
	if (traits & MEMSC_T_OPENS)
		return attempt_open(call);
	if (call->nr == __NR_connect)
		return attempt_connect(call);
	if (call->nr == __NR_futex && memsc_futex_waits((int)call->args[1]))
		return attempt_futex_wait(call);
	if (call->nr == __NR_waitid)
		return attempt_waitid(call);
	if (traits & MEMSC_T_WAITS)
		return attempt_by_argument(call);
	if (call->nr == __NR_close ? close_lingers(call) : !memsc_never_waits(call->nr, ordered))
		return ATTEMPT_BLOCKS;
	return attempt_end(call, memsc_make_call(call->nr, call->args));
}
