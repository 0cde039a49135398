/* SPDX-License-Identifier: MIT */
/* The load generator: a process on each of the clients' CPUs, with a share of the connections. */
#ifndef MEMSC_BENCH_GENERATOR_H
#define MEMSC_BENCH_GENERATOR_H

#include "server.h"

struct generator;

/*
 * Returns once every connection has had a reply. With a @rate of 0, each sends its next request as
 * soon as it has the last reply; else so many are sent each second, evenly.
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
