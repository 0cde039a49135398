/* SPDX-License-Identifier: MIT */
/* Questions about a file or a call, which have no effect, and the raw forms of a call. */
#ifndef MEMSC_PROBE_H
#define MEMSC_PROBE_H

#include "calls.h"

/* RWF_NOWAIT, which musl lacks. */
#define MEMSC_RWF_NOWAIT 8

enum memsc_file {
	MEMSC_FILE_UNKNOWN,
	MEMSC_FILE_NONE, /* a bad descriptor or path */
	MEMSC_FILE_REGULAR,
	MEMSC_FILE_PASSIVE, /* a directory, a disk or /dev/null, which has no other party either */
	MEMSC_FILE_SOCKET,
	MEMSC_FILE_PIPE,
	MEMSC_FILE_EVENTS, /* an eventfd, a timerfd and their kin */
	MEMSC_FILE_TERMINAL,
	MEMSC_FILE_DEVICE,
};

static inline bool memsc_has_peer(enum memsc_file file)
{
	return file >= MEMSC_FILE_SOCKET;
}

memsc_inline long memsc_make_call(long nr, const long args[6])
{
	return memsc_trap6(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static inline bool memsc_accepts(long nr)
{
	return nr == __NR_accept || nr == __NR_accept4;
}

/*
 * Makes a read, a write or a pread64() through a substitute that has a flag which forbids waiting.
 * If that is sendto() or recvfrom(), it also gets @message_flags.
 */
memsc_hidden long memsc_call_nowait(long nr, const long args[6], bool socket, int message_flags);

memsc_hidden enum memsc_file memsc_file_of(long fd);

/*
 * For a call with MEMSC_T_OPENS: the file that it names. A terminal counts as a device. With flags
 * under which no open waits, it is passive.
 */
memsc_hidden enum memsc_file memsc_file_to_open(long nr, const long args[6]);

/* Which argument has the flags of a call with MEMSC_T_OPENS; 0 if none. */
memsc_hidden int memsc_open_flags_index(long nr);

/* What poll() says of a transfer in that direction. */
memsc_hidden int memsc_file_events(long fd, bool writes);

/* Whether the file's mode makes a transfer fail instead of waiting. */
memsc_hidden bool memsc_file_never_waits(long fd, bool writes);

/* Zero if the socket has no such option. */
memsc_hidden int memsc_socket_option(long fd, int name);
memsc_hidden bool memsc_socket_has_timeout(long fd, bool writes);
memsc_hidden bool memsc_socket_lingers(long fd);

/*
 * Whether the calling thread's seccomp filter ends the call at once. The owner must then make it: a
 * helper would be killed in its place, or take its SIGSYS. Needs the module.
 */
memsc_hidden bool memsc_filter_refuses(long nr, const long args[6]);

#endif
