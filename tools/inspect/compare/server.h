/* SPDX-License-Identifier: MIT */
/* One run of a server: starts it, waits until it listens, puts a load on it and ends it. */
#ifndef MEMSC_TOOLS_SERVER_H
#define MEMSC_TOOLS_SERVER_H

#include "child.h"
#include "stats.h"

struct server_plan {
	struct child server, load;
	struct child
		ready; /* it succeeds once the server is ready; no arguments if there is none */
	int timeout; /* the seconds that the server has to start, and to end */
	bool must_be_served;
	const struct memsc_stats *counts; /* in which the server counts its calls, or null */
	struct memsc_stats *load_counts; /* receives those that it makes under the load */
};

struct server_run {
	struct ending load; /* with the server's CPU time meanwhile, that of its senders included */
	struct ending server;
	const char *failure; /* null, or what the server did wrong, to complete "the server ..." */
	bool unserved; /* the failure is that memsc cannot serve it */
	int interruption; /* as in struct ending */
};

/* No process of the server or the load is left when this returns. */
struct server_run server_run(const struct server_plan *plan);

#endif
