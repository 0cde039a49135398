/* SPDX-License-Identifier: GPL-2.0 */
/* What a thread's seccomp filters would say to a call. Asking has no side effect. */
#ifndef MEMSC_SECCOMP_H
#define MEMSC_SECCOMP_H

#include <linux/sched.h>

#include "memsc_abi.h"

/* False if this kernel does not describe its filters. No filtered call is then allowed. */
extern bool memsc_seccomp_readable;

void memsc_seccomp_init(void);
bool memsc_seccomp_bars(struct task_struct *task);
bool memsc_seccomp_matches(struct task_struct *other);
bool memsc_seccomp_allows(const struct memsc_entry *call);
enum memsc_verdict memsc_seccomp_verdict(const struct memsc_question *call);
long memsc_seccomp_answer(struct memsc_question __user *argument);

#endif
