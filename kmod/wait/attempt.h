/* SPDX-License-Identifier: GPL-2.0 */
/* Calls on a polled file that is held open, made in pieces that do not block. */
#ifndef MEMSC_ATTEMPT_H
#define MEMSC_ATTEMPT_H

#include <linux/fs.h>
#include <linux/socket.h>

#include "memsc_abi.h"

struct memsc_progress {
	size_t done; /* bytes */
	bool connecting;
	struct sockaddr_storage peer; /* what @connecting to */
};

bool memsc_attempt(struct file *file, const struct memsc_entry *call,
		   struct memsc_progress *progress, bool block, long *result);
bool memsc_attempt_abandon(struct file *file, const struct memsc_entry *call,
			   struct memsc_progress *progress, long *result);

#endif
