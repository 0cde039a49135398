/* SPDX-License-Identifier: MIT */
/* The calls that name a thread, or whose meaning depends on which one makes them. */
#ifndef MEMSC_IDENTITY_H
#define MEMSC_IDENTITY_H

#include "scheduler.h"

/* A call's arguments, with the kernel's thread ids in place of virtual ones. */
struct translation {
	long args[6];
	union {
		int words[16]; /* a structure that an argument pointed to */
		char path[128];
	};
};

/*
 * Binds whichever threads the call needs bound, in a critical section. Returns
 * the call's result if it has been dealt with, and otherwise TRAP_NOW.
 */
memsc_hidden long memsc_identity_prepare(struct memsc_fiber *self, long nr,
					 struct translation *translation);

/* For a call that has found no such file. True if its path named a fiber's directory in /proc. */
memsc_hidden bool memsc_identity_path(struct memsc_fiber *self, long nr,
				      struct translation *translation);

#endif
