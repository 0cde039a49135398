/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Calls that open a file. A driver may remember the thread that opens its device, so the file is
 * found and judged before it is opened.
 */
#ifndef MEMSC_OPEN_H
#define MEMSC_OPEN_H

#include <linux/ptrace.h>

#include "memsc_abi.h"
#include "memsc_traits.h"

enum memsc_bounce memsc_open(struct pt_regs *regs, const struct memsc_entry *call, long *result);
bool memsc_open_may_block(const struct memsc_entry *call);

static inline bool memsc_call_opens(const struct memsc_entry *call, unsigned int traits)
{
	return (traits & MEMSC_T_OPENS) || call->nr == __NR_open_by_handle_at;
}

#endif
