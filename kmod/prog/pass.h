/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pass: one call of a program's function. A run is one pass, and another each time that the last
 * has asked for it. A program cannot be aborted, so a pass is stopped by making every kfunc fail
 * and every loop end.
 */
#ifndef MEMSC_PROG_PASS_H
#define MEMSC_PROG_PASS_H

#include "instance.h"

void memsc_pass_call_program(struct memsc_instance *instance);
struct memsc_kpass *memsc_pass_current(void);
bool memsc_pass_goes_on(struct memsc_kpass *pass);
struct memsc_kpass *memsc_pass_step_out(void);
long memsc_pass_step_in(long result);

static inline int memsc_pass_stop(struct memsc_kpass *pass, int error)
{
	pass->error = pass->error ?: error;
	return pass->error;
}

#endif
