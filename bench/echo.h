/* SPDX-License-Identifier: MIT */
/*
 * The clients of a TCP echo server. Each sends a message on all of its connections, and then reads
 * every reply, with plain traps. Given enough CPUs, each client has one, and the server another.
 * Otherwise there is one client, and the scheduler places both.
 */
#ifndef MEMSC_BENCH_ECHO_H
#define MEMSC_BENCH_ECHO_H

#include "bench.h"

#define ECHO_MESSAGE 64L
#define ECHO_MAX_CONNECTIONS 10000

/* The server's ends. They last for all trials, so a server must leave no receive behind. */
extern int echo_sockets[ECHO_MAX_CONNECTIONS], echo_connections;

/* For prepare() and clean_up(). */
void echo_connect(int connections);
void echo_disconnect(void);

/* What a server, or one of its threads, has echoed on its share of the connections. */
struct echo_count {
	struct trial *trial; /* if this count times the whole server */
	long left, timed;
};

/* Starts the clients. The count is for all connections. */
struct echo_count echo_start(struct trial *trial);

/* A count for a thread that has @connections of them. */
struct echo_count echo_share(struct trial *trial, int connections);

void echo_time(const struct echo_count *count);

/* Takes the result of sending a reply. */
static inline void echo_sent(struct echo_count *count, long result)
{
	bench_expect("an echo", result, ECHO_MESSAGE);
	if (--count->left == count->timed || !count->left)
		echo_time(count);
}

/* Waits for the clients, who have checked each reply. */
void echo_finish(void);

/* The server on io_uring, in each of its modes. */
void echo_run_uring(struct trial *trial, const struct variant *variant);

#endif
