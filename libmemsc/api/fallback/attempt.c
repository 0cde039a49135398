// SPDX-License-Identifier: MIT
/* Attempts at the calls that are no transfers. */
#include "attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ipc.h>
#include <sys/socket.h>

#include "memsc_nowait.h"
#include "thread.h"

/* Opening a FIFO waits for its other end, a regular file for a lease, and a device for anything. */
static enum memsc_outcome attempt_open(long nr, const long args[6], long *result)
{
	enum memsc_file file = memsc_file_to_open(nr, args);
	int flags = memsc_open_flags_index(nr);
	long changed[6];

	/* Some devices remember the thread that opened them, and a helper is soon gone. */
	if (file == MEMSC_FILE_DEVICE && memsc_call_briefly(nr, args, result) && *result != -EINTR)
		return MEMSC_ENDED;
	if (memsc_has_peer(file) || (file == MEMSC_FILE_REGULAR && !flags))
		return MEMSC_BLOCKS;
	if (file != MEMSC_FILE_REGULAR) {
		*result = memsc_make_call(nr, args);
		return MEMSC_ENDED;
	}
	memcpy(changed, args, sizeof(changed));
	changed[flags] |= O_NONBLOCK;
	*result = memsc_make_call(nr, changed);
	if (*result >= 0)
		memsc_trap(__NR_fcntl, *result, F_SETFL, args[flags]);
	return *result == -EAGAIN ? MEMSC_BLOCKS : MEMSC_ENDED;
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
static enum memsc_outcome attempt_connect(const long args[6], struct memsc_progress *progress,
					  long *result)
{
	*result = memsc_connect_at_once(args);
	if (*result == -EISCONN && progress->connecting)
		*result = 0;
	if ((*result != -EINPROGRESS && *result != -EALREADY && *result != -EAGAIN) ||
	    memsc_file_never_waits(args[0], true))
		return MEMSC_ENDED;
	progress->connecting |= *result == -EINPROGRESS;
	/* No poll tells when a Unix listener has room again. */
	if (*result != -EINPROGRESS || memsc_socket_has_timeout(args[0], true))
		return MEMSC_BLOCKS;
	progress->writes = progress->portable = true;
	return MEMSC_PARKS;
}

void memsc_attempt_abandon(const long args[6], const struct memsc_progress *progress)
{
	static const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	if (!progress->connecting)
		return;
	memsc_trap(__NR_connect, args[0], &nowhere, sizeof(nowhere));
	/* Disconnecting leaves ECONNRESET for the next call on the socket. */
	memsc_socket_option(args[0], SO_ERROR);
}

/* Locks, polls and message queues have an argument that forbids waiting. */
static enum memsc_outcome attempt_by_argument(long nr, const long args[6], long *result)
{
	bool polls = !(memsc_traits(nr) & MEMSC_T_FD0) && nr != __NR_msgsnd && nr != __NR_msgrcv;
	__u64 changed[6];

	memcpy(changed, args, sizeof(changed));
	/* The flag would cut the first short, and stay with the file of the second. */
	if (nr == __NR_vmsplice || nr == __NR_open_by_handle_at ||
	    memsc_forbid_wait(nr, memsc_traits(nr), changed) != MEMSC_NOWAIT_SAFE)
		return MEMSC_BLOCKS;
	*result = memsc_make_call(nr, (const long *)changed);
	if (*result == -EINTR)
		return MEMSC_BLOCKS;
	if (!memcmp(changed, args, sizeof(changed)))
		return MEMSC_ENDED;
	if (polls ? !*result : *result == -EAGAIN || *result == -ENOMSG)
		return MEMSC_BLOCKS;
	return MEMSC_ENDED;
}

enum memsc_outcome memsc_attempt(long nr, const long args[6], bool ordered,
				 struct memsc_progress *progress, long *result)
{
	unsigned int traits = memsc_traits(nr);

	if (traits & (MEMSC_T_IN | MEMSC_T_OUT))
		return memsc_attempt_transfer(nr, args, progress, result);
	if (traits & MEMSC_T_OPENS)
		return attempt_open(nr, args, result);
	if (nr == __NR_connect)
		return attempt_connect(args, progress, result);
	if (traits & MEMSC_T_WAITS)
		return attempt_by_argument(nr, args, result);
	if (nr == __NR_close ? memsc_socket_lingers(args[0]) : !memsc_never_waits(nr, ordered))
		return MEMSC_BLOCKS;
	*result = memsc_make_call(nr, args);
	return MEMSC_ENDED;
}
