/* SPDX-License-Identifier: GPL-2.0 */
/* Calls on a polled file that is held open, made in pieces that do not block. */
#ifndef MEMSC_ATTEMPT_H
#define MEMSC_ATTEMPT_H

#include <linux/fs.h>
#include <linux/socket.h>

#include "memsc_abi.h"

enum memsc_attempt_kind {
	MEMSC_ATTEMPT_AT_ONCE, /* it may end, or fail, although the file is not ready */
	MEMSC_ATTEMPT_WHEN_READY,
	MEMSC_ATTEMPT_NEVER, /* it cannot be made in pieces, but can wait for readiness first */
	MEMSC_ATTEMPT_UNPOLLED, /* likewise, and may end or fail although the file is not ready */
};

struct memsc_progress {
	size_t done; /* bytes */
	bool connecting;
	struct sockaddr_storage peer; /* what @connecting to */
};

enum memsc_attempt_kind memsc_attempt_kind(struct file *file, const struct memsc_entry *call);
bool memsc_attempt(struct file *file, const struct memsc_entry *call,
		   struct memsc_progress *progress, bool block, long *result);
bool memsc_attempt_abandon(struct file *file, const struct memsc_entry *call,
			   struct memsc_progress *progress, long *result);

#endif
