/* SPDX-License-Identifier: GPL-2.0 */
/* What the module needs of the kernel's version and configuration, and what it can do without. */
#ifndef MEMSC_CONFIG_H
#define MEMSC_CONFIG_H

#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "memsc needs Linux 6.1 or later"
#endif

/* There, task_struct may keep a live count where exit.c needs a callback head. */
#if defined(CONFIG_PREEMPT_RT) && LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#error "with CONFIG_PREEMPT_RT, memsc needs Linux 6.12 or later"
#endif

#ifndef CONFIG_PREEMPT_NOTIFIERS
#error "memsc needs CONFIG_PREEMPT_NOTIFIERS, which CONFIG_KVM selects"
#endif

#if !defined(CONFIG_KPROBES) || !defined(CONFIG_KALLSYMS_ALL) || !defined(CONFIG_TRACEPOINTS)
#error "memsc needs CONFIG_KPROBES, CONFIG_KALLSYMS_ALL and CONFIG_TRACEPOINTS"
#endif

#if !defined(CONFIG_SECCOMP_FILTER) || !defined(CONFIG_INET) || !defined(CONFIG_FILE_LOCKING)
#error "memsc needs CONFIG_SECCOMP_FILTER, CONFIG_INET and CONFIG_FILE_LOCKING"
#endif

#ifndef CONFIG_FSNOTIFY
#error "memsc needs CONFIG_FSNOTIFY, which CONFIG_INOTIFY_USER selects"
#endif

/* Kbuild has the same test. */
#define COMPAT_KERNEL_RUNS_PROGRAMS (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0))

/* Earlier kernels keep no list of the CPUs in isolated partitions, and later ones only a common one. */
#define COMPAT_CPUSETS_KEEP_ISOLATED_CPUS \
	(IS_ENABLED(CONFIG_CPUSETS) && COMPAT_HAS_CPUSET_CPU_IS_ISOLATED)

#endif
