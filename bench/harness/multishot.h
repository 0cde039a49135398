/* SPDX-License-Identifier: MIT */
/* A UDP server on io_uring's multishot receives. */
#ifndef MEMSC_BENCH_MULTISHOT_H
#define MEMSC_BENCH_MULTISHOT_H

#include "udp.h"
#include "uring.h"

struct multishot {
	const struct udp_work *work;
	struct io_uring *ring; /* whose files 0 and 1 are the sockets */
	struct io_uring_buf_ring *pool; /* with room for a burst */
	bool armed;
};

/* Serves one burst. @context is a struct multishot. */
void multishot_serve(void *context);

/* Cancels the multishot receive, which would otherwise take the next server's packets. */
void multishot_stop(struct multishot *server);

#endif
