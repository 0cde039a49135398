/* SPDX-License-Identifier: GPL-2.0 */
/* An instance: a program that one process has opened, and the area that it has there. */
#ifndef MEMSC_PROG_INSTANCE_H
#define MEMSC_PROG_INSTANCE_H

#include <linux/bpf.h>
#include <linux/poll.h>
#include <linux/skbuff.h>

#include "core/quota.h"
#include "memsc_pass.h"
#include "pool/worker.h"

struct memsc_packets {
	unsigned long held; /* a bit for each of @skbs */
	struct sk_buff *skbs[MEMSC_PROG_MAX_PACKETS];
	struct memsc_charge memory; /* the most that the instance has held at once */
	unsigned int sizes[MEMSC_PROG_MAX_PACKETS];
	unsigned int bytes; /* the sum of @sizes */
};

struct memsc_kpass {
	const void *mark; /* first; see memsc_pass_current() */
	struct memsc_instance *instance;
	struct memsc_worker *worker; /* these two are NULL unless the run was posted */
	struct memsc_kring *ring;
	int error; /* nonzero once the pass has been stopped */
	unsigned int calls;
	u64 runtime_limit;
	u64 began; /* when the last call did, if it is traced */
	bool restarts;
	unsigned int nr_waits;
	struct pollfd waits[MEMSC_PROG_MAX_WAITS];
	struct memsc_packets packets;
};

struct memsc_instance {
	struct file *file;
	struct bpf_prog *prog;
	struct mm_struct *mm; /* compared, never used */
	struct memsc_open_program terms; /* what the program has said of itself */
	struct memsc_area_head *area; /* shared with the process; NULL until the terms are known */
	struct memsc_charge memory;
	unsigned long busy; /* bit 0: a run is under way, and owns the rest */

	bool started; /* the run has made a pass */
	struct memsc_kpass pass;
	struct memsc_caller caller; /* for a thread that is no worker */
	u8 *spare; /* MEMSC_PROG_MAX_VIEW bytes, for copies and in place of a bad view */
};

#endif
