/* SPDX-License-Identifier: MIT */
/* Whether a socket would take a write, which poll() does not tell exactly. */
#ifndef MEMSC_ROOM_H
#define MEMSC_ROOM_H

#include "arch.h"

/*
 * A socket takes writes until its buffer is full, but may stop polling as
 * writable when a quarter is in use.
 */
enum memsc_room {
	MEMSC_ROOM_UNKNOWN, /* it is no socket */
	MEMSC_ROOM_AMPLE, /* if it polls as not writable, something else holds it up */
	MEMSC_ROOM_SOME, /* poll() may not report it */
	MEMSC_ROOM_NONE,
};

memsc_hidden enum memsc_room memsc_socket_room(long fd);

/* Whether its buffer surely has room for all of @size bytes. */
memsc_hidden bool memsc_socket_takes(long fd, long size);

#endif
