/* SPDX-License-Identifier: MIT */
/* The load generator: a process on each of the clients' CPUs, with a share of the connections. */
#ifndef MEMSC_BENCH_GENERATOR_H
#define MEMSC_BENCH_GENERATOR_H

#include "server.h"

struct generator;

/*
 * Starts the clients, and returns once every connection has had a reply. @rate is in requests a
 * second, evenly spaced. With 0, each connection sends a request as soon as it has its reply.
 */
struct generator *generator_start(struct instance *instance, const int *cpus, int count,
				  double rate);

/*
 * Ends the window that began when the scoreboard's timing did, and returns its requests a second.
 * The load goes on.
 */
double generator_end_window(struct generator *generator);

/* Dies unless every request that was sent gets its reply. */
void generator_stop(struct generator *generator);

#endif
