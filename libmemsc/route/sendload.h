/* SPDX-License-Identifier: MIT */
/*
 * Whether a process should start to defer its sends. It finds that out alone,
 * so that one with light traffic, or none, never touches the module.
 */
#ifndef MEMSC_SENDLOAD_H
#define MEMSC_SENDLOAD_H

#include "perthread.h"

enum memsc_send_load {
	MEMSC_LOAD_UNKNOWN, /* it is too early to tell, or this is no TCP socket */
	MEMSC_LOAD_BARRED, /* by a filter */
	MEMSC_LOAD_LIGHT,
	MEMSC_LOAD_HEAVY, /* it sends often and uses a whole core, or was told to defer */
};

/* For a send on @fd with which the thread's back-off has ended, or any send under "defer". */
memsc_hidden enum memsc_send_load memsc_send_load(const struct memsc_thread *thread, int fd);

#endif
