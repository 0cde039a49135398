/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pass: one call of a program's function. A run is one pass, and another each time that the last
 * has asked for it. A program cannot be aborted, so a pass is stopped by making every kfunc fail
 * and every loop end.
 */
#ifndef MEMSC_PROG_PASS_H
#define MEMSC_PROG_PASS_H

#include <linux/bpf.h>
#include <linux/poll.h>

#include "memsc_pass.h"
#include "packets.h"
#include "pool/worker.h"

struct memsc_instance;

struct memsc_pass {
	const void *mark; /* first; see memsc_pass_current() */
	struct memsc_instance *instance;
	struct memsc_worker *worker; /* these two are NULL unless the run was posted */
	struct memsc_ring *ring;
	int error; /* nonzero once the pass has been stopped */
	unsigned int calls;
	u64 runtime_limit;
	bool restarts;
	unsigned int nr_waits;
	struct pollfd waits[MEMSC_PROG_MAX_WAITS];
	struct memsc_packets packets;
};

enum memsc_bounce memsc_pass_check(struct memsc_worker *worker, struct memsc_ring *ring, int fd);
int memsc_pass_make(struct memsc_instance *instance, struct memsc_worker *worker,
		    struct memsc_ring *ring);
void memsc_pass_ask_terms(struct memsc_instance *instance);

struct memsc_pass *memsc_pass_current(void);
bool memsc_pass_goes_on(struct memsc_pass *pass);
struct memsc_pass *memsc_pass_step_out(void);
long memsc_pass_step_in(long result);

static inline int memsc_pass_stop(struct memsc_pass *pass, int error)
{
	pass->error = pass->error ?: error;
	return pass->error;
}

#endif
