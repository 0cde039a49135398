/* SPDX-License-Identifier: MIT */
/* Where the trampolines of a rewritten glibc lead. */
#ifndef MEMSC_PRELOAD_ENTRY_H
#define MEMSC_PRELOAD_ENTRY_H

#include "arch.h"
#include "plan.h"

/* The registers of a site, as entry.S saves them. */
struct site_frame {
	long args[6];
	long rax;
	const char *resume; /* at first, the address after the site */
};

typedef long cancellable_function(const volatile int *flags, long nr, long a0, long a1, long a2,
				  long a3, long a4, long a5);

/* In entry.S. The first four follow no calling convention. */
extern memsc_hidden const char entry_enter[], entry_enter_backoff[], entry_enter_any[],
	entry_vfork_return[];
extern memsc_hidden unsigned char entry_trampolines[][PLAN_SLOT_SIZE];

/* Must come before the first trampoline runs. */
memsc_hidden void entry_start(void);

/* A bit for each call that may take the fast-path test at a site whose number varies. */
extern memsc_hidden unsigned long entry_fastpath_calls[];

/*
 * For a site that may make any call. A vfork must resume at @vfork_site, which
 * traps and then goes to entry_vfork_return.
 */
memsc_hidden void entry_route_clone(struct site_frame *frame, const char *vfork_site);

/*
 * The first stands in for the function that cancellable calls share from glibc
 * 2.41 on, and goes on to the second if the fast-path test fails.
 */
memsc_hidden cancellable_function entry_cancellable, entry_route_cancellable;
extern memsc_hidden cancellable_function *entry_libc_cancellable;

#endif
