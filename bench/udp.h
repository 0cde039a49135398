/* SPDX-License-Identifier: MIT */
/*
 * What the UDP benchmarks share. A client costs as much as these servers, and would set the pace. So
 * it queues a burst of packets and later checks the answers, and only the server is timed.
 */
#ifndef MEMSC_BENCH_UDP_H
#define MEMSC_BENCH_UDP_H

#include <memsc.h>
#include <netinet/in.h>

#include "batch.h"

#define UDP_BURST 64
#define UDP_BATCH 16
#define UDP_MAX_SIZE 1024

struct udp_work {
	int in, out; /* the server's sockets, which may be the same */
	bool replies; /* to the sender; otherwise @out is connected */
	/* What the server does to a packet in user space, or null. Returns its new size. */
	long (*answer)(void *packet, long size);
	/* The client's side of one burst. */
	void (*queue)(void);
	void (*check)(void);
};

/* A socket on the loopback address, connected to @peer unless that is negative. */
int udp_socket(int peer);

/* The servers: one trap for each call, recvmmsg() with sendmmsg(), and io_uring. */
void udp_time_traps(struct trial *trial, const struct udp_work *given);
void udp_time_mmsg(struct trial *trial, const struct udp_work *given);
void udp_time_uring(struct trial *trial, const struct udp_work *given);

/* For prepare(): root loads the program for itself. Anyone else needs it loaded as @name. */
void udp_load_program(const char *name, const char *file);

/* Skips the trial unless the program is in the kernel. */
struct memsc_prog *udp_open_program(struct trial *trial);

/* Runs it once for each burst, after raising *@limit, which is one of @args, by a burst. */
void udp_time_program(struct trial *trial, const struct udp_work *given, struct memsc_prog *prog,
		      bool posted, long args[4], long *limit);

#endif
