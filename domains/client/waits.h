/* SPDX-License-Identifier: MIT */
/*
 * What polls and epoll have in common. The domain waits for the remote descriptors while the thread
 * waits for the local ones and the domain, and an event on a local one cancels the remote wait.
 */
#ifndef MEMSC_DOMAIN_WAITS_H
#define MEMSC_DOMAIN_WAITS_H

#include <poll.h>

#include "basics.h"

struct remote_wait {
	__u64 deadline; /* 0 for a call that does not wait, or MEMSC_NEVER */
	const unsigned long *mask;
};

/* With a negative @timeout, for ever. */
void wait_for_ms(struct remote_wait *wait, int timeout);

/* With no @timeout, for ever. Returns 0 or -EINVAL. */
long wait_for(struct remote_wait *wait, const struct timespec *timeout);

/* Returns 0 or -EINVAL. */
long wait_with_mask(struct remote_wait *wait, long mask, long size);

struct timespec wait_time_left(const struct remote_wait *wait);

/* For an attempt that has no remote descriptor to wait for. It may return early. */
void wait_locally(struct pollfd *fds, unsigned int count, int timeout);

/*
 * Repeats @attempt until it gives events or an error, a handler is due, or the time is up. It gets
 * the milliseconds for which it may wait, or -1.
 */
long wait_run(const struct remote_wait *wait, long (*attempt)(void *context, int timeout),
	      void *context);

#endif
