/* SPDX-License-Identifier: MIT */
/* An io_uring that makes one call at a time. */
#ifndef URING_H
#define URING_H

#include <linux/io_uring.h>

#include "raw.h"

struct uring {
	int fd;
	struct io_uring_params layout;
	char *rings;
	struct io_uring_sqe *entry;
};

static inline void uring_open(struct uring *uring)
{
	const int access = PROT_READ | PROT_WRITE;

	*uring = (struct uring){ 0 };
	uring->fd = syscall(SYS_io_uring_setup, 1, &uring->layout);
	uring->rings = mmap(NULL, 4096, access, MAP_SHARED, uring->fd, IORING_OFF_SQ_RING);
	uring->entry = mmap(NULL, 4096, access, MAP_SHARED, uring->fd, IORING_OFF_SQES);
	if (uring->rings == MAP_FAILED || uring->entry == MAP_FAILED)
		err(1, "cannot make an io_uring");
}

static inline int uring_call(struct uring *uring, struct io_uring_sqe call)
{
	const struct io_cqring_offsets *done = &uring->layout.cq_off;
	struct io_uring_cqe *results = (void *)(uring->rings + done->cqes);
	unsigned int *head = (void *)(uring->rings + done->head);

	*uring->entry = call;
	++*(unsigned int *)(uring->rings + uring->layout.sq_off.tail);
	if (syscall(SYS_io_uring_enter, uring->fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
		err(1, "cannot enter an io_uring");
	return results[(*head)++ % uring->layout.cq_entries].res;
}

#endif
