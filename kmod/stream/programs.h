/* SPDX-License-Identifier: GPL-2.0 */
/* What the rest of the module sees of prog/, which not every kernel can build. */
#ifndef MEMSC_PROGRAMS_H
#define MEMSC_PROGRAMS_H

#include <linux/errno.h>

#include "memsc_abi.h"

struct memsc_job;
struct memsc_worker;

int memsc_programs_init(void);
enum memsc_programs_off memsc_programs_off(void);

#ifdef CONFIG_MEMSC_PROGRAMS

int memsc_kfuncs_register(void);
long memsc_program_open(struct memsc_open_program __user *argument);
enum memsc_state memsc_program_step(struct memsc_worker *worker, struct memsc_job *job,
				    const struct memsc_entry *call, long *result);

#else

static inline int memsc_kfuncs_register(void)
{
	return -ENOENT;
}

static inline long memsc_program_open(struct memsc_open_program __user *argument)
{
	return -EOPNOTSUPP;
}

static inline enum memsc_state memsc_program_step(struct memsc_worker *worker,
						  struct memsc_job *job,
						  const struct memsc_entry *call, long *result)
{
	*result = MEMSC_BOUNCE_CALL;
	return MEMSC_BOUNCED;
}

#endif

#endif
