/* SPDX-License-Identifier: GPL-2.0 */
/* A program's system calls. Where an entry would bounce, they fail. */
#ifndef MEMSC_PROG_CALLS_H
#define MEMSC_PROG_CALLS_H

#include "pass.h"

int memsc_calls_permit(struct memsc_kpass *pass, const struct memsc_entry *call);
long memsc_calls_finish(struct memsc_kpass *pass, const struct memsc_entry *call, long result);
long memsc_calls_make(struct memsc_kpass *pass, long nr, const s64 args[6]);
long memsc_calls_copy(struct memsc_kpass *pass, void __user *to, const void __user *from,
		      long size);

#endif
