/* SPDX-License-Identifier: MIT */
/* A pass in user space, by the rules of the module's kmod/prog/. */
#ifndef MEMSC_API_PASS_H
#define MEMSC_API_PASS_H

#include <poll.h>

#include "prog.h"

struct memsc_pass {
	struct memsc_prog *prog;
	int error; /* nonzero once the pass has been stopped */
	unsigned int calls_left;
	long tick; /* the coarse clock, when it was last read */
	long cpu_limit; /* 0 until that has moved once */
	bool restarts;
	unsigned int nr_waits;
	struct pollfd waits[MEMSC_PROG_MAX_WAITS];
	long udp_fd; /* the last that was found to be a UDP socket */
	_Alignas(64) unsigned char spare[MEMSC_PROG_MAX_VIEW]; /* in place of a bad view */
};

memsc_hidden void memsc_pass_make(struct memsc_pass *pass, struct memsc_prog *prog);

/* Sets *@pass to the thread's. Returns 0, or the error that the program is to get. */
memsc_hidden int memsc_pass_enter(struct memsc_pass **pass);

/* Takes one call from the budget. Returns 0 or -EDQUOT. */
memsc_hidden int memsc_pass_spend(struct memsc_pass *pass);

/* Returns 0 or -EFAULT. The side that is a pointer is the library's own. */
memsc_hidden long memsc_copy_in(struct memsc_pass *pass, void *to, long from, long size);
memsc_hidden long memsc_copy_out(struct memsc_pass *pass, long to, const void *from, long size);

static inline int memsc_pass_stop(struct memsc_pass *pass, int error)
{
	pass->error = pass->error ?: error;
	return pass->error;
}

#endif
