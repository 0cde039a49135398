/* SPDX-License-Identifier: MIT */
/* Checks what a domain has returned, in the client's own copy, before a program relies on it. */
#ifndef MEMSC_DOMAIN_REPLIES_H
#define MEMSC_DOMAIN_REPLIES_H

#include "basics.h"

/* What a buffer holds. calls.tbl has these names. */
enum type {
	TYPE_BYTES,
	TYPE_INT,
	TYPE_SECONDS, /* struct utimbuf */
	TYPE_TIMES, /* two of struct timespec or timeval */
	TYPE_STAT,
	TYPE_STATX,
	TYPE_STATFS,
	TYPE_LOCK,
	TYPE_ENTRIES, /* of a directory */
	TYPE_NAMES, /* of attributes */
	TYPE_ADDRESS, /* of an IPv4 or IPv6 socket */
	TYPE_CONTROL, /* messages of recvmsg() */
};

/* The size of a type that has a fixed one. */
size_t reply_size(enum type type);

/* The most that a type's length may be, where that can exceed the program's buffer. */
size_t reply_longest(enum type type, size_t buffer_size);

/* False if the contents are malformed. Mends those that only need it. */
bool reply_check(enum type type, void *contents, size_t size, int service);

#endif
