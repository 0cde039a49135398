/* SPDX-License-Identifier: GPL-2.0 */
/* A run as the step of a job. Between two passes it holds no worker. */
#ifndef MEMSC_PROG_STEP_H
#define MEMSC_PROG_STEP_H

#include "stream/programs.h"

enum memsc_state memsc_instance_step(struct memsc_worker *worker, struct memsc_job *job,
				     const struct memsc_entry *call, long *result);

#endif
