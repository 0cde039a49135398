/* SPDX-License-Identifier: MIT */
/* Which CPUs a server and its clients get. */
#ifndef MEMSC_BENCH_PLACEMENT_H
#define MEMSC_BENCH_PLACEMENT_H

#include <sched.h>

#include "memsc_abi.h"
#include "service.h"

#define PLACEMENT_MIN_CLIENTS 2

extern struct placement {
	int server;
	int dedicated[CPU_SETSIZE], dedicated_count;
	/* There is always one client, on the server's own CPU if there is no other. */
	int clients[SERVICE_MAX_CLIENTS], client_count;
	/* Why the CPUs are too few for a measurement, or null. */
	const char *shortage;
} placement;

/* Needs `machine`. Without the module, @info is zeroed. */
void placement_choose(const struct memsc_info *info);

#endif
