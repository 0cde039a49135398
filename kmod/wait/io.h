/* SPDX-License-Identifier: GPL-2.0 */
/* Non-blocking I/O on a file that is held open. A blocking call is made of one or more such attempts. */
#ifndef MEMSC_IO_H
#define MEMSC_IO_H

#include <linux/fs.h>
#include <linux/socket.h>

#include "memsc_abi.h"

/* What a call's attempts have done so far. */
struct memsc_io {
	size_t done; /* bytes */
	bool connecting;
	struct sockaddr_storage peer; /* what @connecting to */
};

bool memsc_io_try(struct memsc_io *io, struct file *file, const struct memsc_entry *call,
		  bool block, long *result);
bool memsc_io_disconnect(struct memsc_io *io, struct file *file, const struct memsc_entry *call,
			 long *result);

#endif
