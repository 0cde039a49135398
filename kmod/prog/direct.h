/* SPDX-License-Identifier: GPL-2.0 */
/* A run in the thread that asks for it. */
#ifndef MEMSC_PROG_DIRECT_H
#define MEMSC_PROG_DIRECT_H

struct memsc_instance;

long memsc_direct_run(struct memsc_instance *instance);

#endif
