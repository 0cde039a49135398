/* SPDX-License-Identifier: MIT */
/* In a service domain, where each call is a round trip, ordered jobs make their calls together. */
#ifndef MEMSC_GATHER_H
#define MEMSC_GATHER_H

#include "job.h"

/*
 * Offers the calls of @count jobs, which are in order, to the domain's client. None may have begun.
 * Those that it makes count as started, and end when they are run. Drops the ring's lock meanwhile.
 */
memsc_hidden void memsc_gather(struct fallback_job **jobs, unsigned int count,
			       enum job_runner runner);

#endif
