/* SPDX-License-Identifier: MIT */
/* Writes the code of trampolines; entry.S has the code that they jump to. */
#ifndef MEMSC_PLANNER_TRAMPOLINE_H
#define MEMSC_PLANNER_TRAMPOLINE_H

#include "../plan.h"
#include "code.h"

#define MAX_TRACE 16

/* One way to reach a site, backwards: first the site, last the head. */
struct trace {
	struct insn *steps[MAX_TRACE];
	size_t length;
};

/* @entry is one of PLAN_TO_ENTER*. False if the trace cannot run elsewhere, or does not fit. */
bool trampoline_for_trace(struct plan_patch *patch, const struct code *code,
			  const struct trace *trace, enum plan_target entry);

/* For a direct call of, or jump to, the function that cancellable calls share. */
void trampoline_for_cancellable(struct plan_patch *patch, const struct code *code,
				const struct insn *caller);

#endif
