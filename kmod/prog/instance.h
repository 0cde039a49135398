/* SPDX-License-Identifier: GPL-2.0 */
/* An instance: a program that one process has opened, and the area that it has there. */
#ifndef MEMSC_PROG_INSTANCE_H
#define MEMSC_PROG_INSTANCE_H

#include "pass.h"

struct memsc_instance {
	struct file *file;
	struct bpf_prog *prog;
	struct mm_struct *mm; /* compared, never used */
	struct memsc_open_program terms; /* what the program has said of itself */
	struct memsc_area_head *area; /* shared with the process; NULL until the terms are known */
	struct memsc_charge memory;
	unsigned long busy; /* bit 0: a run is under way, and owns the rest */

	bool started; /* the run has made a pass */
	struct memsc_pass pass;
	struct memsc_caller caller; /* for a thread that is no worker */
	u8 *spare; /* MEMSC_PROG_MAX_VIEW bytes, for copies and in place of a bad view */
};

struct memsc_instance *memsc_instance_claim(int fd);
void memsc_instance_release(struct memsc_instance *instance);

#endif
