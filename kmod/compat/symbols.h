/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of the kernel that are not exported to modules. With indirect branch tracking most of
 * these functions cannot be reached through a pointer, so each has a static call.
 */
#ifndef MEMSC_SYMBOLS_H
#define MEMSC_SYMBOLS_H

#include <linux/blk-cgroup.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/cgroup.h>
#include <linux/cpuset.h>
#include <linux/fs.h>
#include <linux/lsm_hooks.h>
#include <linux/memcontrol.h>
#include <linux/mempolicy.h>
#include <linux/perf_event.h>
#include <linux/proc_fs.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/security.h>
#include <linux/shmem_fs.h>
#include <linux/socket.h>
#include <linux/static_call.h>
#include <linux/task_work.h>
#include <linux/tracepoint.h>
#include <linux/user_namespace.h>
#include <net/tcp.h>
#include <asm/syscall.h>

#include "config.h"

#define FUNCTION(name, type, ...) DECLARE_STATIC_CALL(memsc_##name, type)
#include "symbol_list.h"

#define kernel_function(name) static_call(memsc_##name)

/* The number of audit rules for system calls. */
extern const int *memsc_audit_rules;
extern rwlock_t *memsc_tasklist_lock;
extern const struct lsm_blob_sizes *memsc_blob_sizes;

/* On arm64, the handlers of the system calls. */
extern long (*const *memsc_call_table)(const struct pt_regs *regs);

int memsc_symbols_init(void);
struct tracepoint *memsc_find_tracepoint(const char *name);

#endif
