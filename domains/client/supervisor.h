/* SPDX-License-Identifier: MIT */
/* Requests to a domain's supervisor, which is trusted. One at a time on each connection. */
#ifndef MEMSC_DOMAIN_SUPERVISOR_H
#define MEMSC_DOMAIN_SUPERVISOR_H

#include "process.h"

struct grant {
	struct domain_answer answer;
	int fds[DOMAIN_FDS]; /* hidden, or -1 */
};

/* A new hidden connection, or -EPERM if the supervisor is another user's. */
long supervisor_connect(int service);

/* Returns 0, the supervisor's refusal, -EMFILE, -EPROTO, or -EPIPE if it has gone. */
long supervisor_ask(int connection, enum domain_request request, struct grant *grant);

/* Takes a descriptor out of the grant. */
int grant_take(struct grant *grant, enum domain_descriptor which);

/* Closes those that are left. */
void grant_close(struct grant *grant);

#endif
