/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How workers run unordered calls. A worker takes a few direct calls from a stream, or jobs from its
 * pool's run queue, and completes them together. If it blocks, they go on the queue; see leaves_cpu().
 */
#ifndef MEMSC_STREAM_RUN_H
#define MEMSC_STREAM_RUN_H

#include "pool/worker.h"

/* How often a worker calls memsc_jobs_run() in a row, for one ring or for the run queue. */
#define MEMSC_JOB_TURNS 4

bool memsc_jobs_run(struct memsc_worker *worker, struct memsc_kring *ring);

#endif
