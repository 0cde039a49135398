/* SPDX-License-Identifier: GPL-2.0 */
/* The way to the module memsc_prog, which runs eBPF programs and need not be loaded. */
#ifndef MEMSC_PROGRAMS_H
#define MEMSC_PROGRAMS_H

#include "memsc_abi.h"

struct memsc_job;
struct memsc_worker;

struct memsc_program_operations {
	struct module *owner;
	long (*open)(u64 path, struct memsc_open_program __user *argument);
	enum memsc_state (*step)(struct memsc_worker *worker, struct memsc_job *job,
				 const struct memsc_entry *call, long *result);
};

void memsc_programs_init(void);
void memsc_programs_provide(const struct memsc_program_operations *operations);
enum memsc_programs_off memsc_programs_off(void);

long memsc_program_open(struct memsc_open_program __user *argument);
enum memsc_state memsc_program_step(struct memsc_worker *worker, struct memsc_job *job,
				    const struct memsc_entry *call, long *result);

#endif
