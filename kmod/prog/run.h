/* SPDX-License-Identifier: GPL-2.0 */
/* Making passes, and a whole run in the thread that asks for it. */
#ifndef MEMSC_PROG_RUN_H
#define MEMSC_PROG_RUN_H

#include "instance.h"

enum memsc_bounce memsc_pass_check(struct memsc_worker *worker, struct memsc_kring *ring, int fd);
int memsc_pass_make(struct memsc_instance *instance, struct memsc_worker *worker,
		    struct memsc_kring *ring);
void memsc_pass_ask_terms(struct memsc_instance *instance);
long memsc_run_here(struct memsc_instance *instance);

#endif
