/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the kernels that the module supports. probe.sh finds them. */
#ifndef MEMSC_COMPAT_H
#define MEMSC_COMPAT_H

#include <linux/eventfd.h>
#include <linux/fsnotify.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/sched/isolation.h>
#include <linux/sched/signal.h>
#include <linux/version.h>
#include <net/sock.h>
#if COMPAT_HAS_FILELOCK_H
#include <linux/filelock.h>
#endif

#include "symbols.h"

#if COMPAT_CPUSETS_KEEP_ISOLATED_CPUS
static_assert(__same_type(cpuset_cpu_is_isolated, STATIC_CALL_TRAMP(memsc_cpuset_cpu_is_isolated)));
#endif

/* The parameters of a probe of sched_process_exit. Under CFI their types must be exact. */
#if COMPAT_HAS_EXIT_GROUP_DEAD
#define COMPAT_EXIT_PROBE_PARAMETERS(task) void *unused, struct task_struct *task, bool group_dead
#else
#define COMPAT_EXIT_PROBE_PARAMETERS(task) void *unused, struct task_struct *task
#endif

#if COMPAT_HAS_FILE_LOCK_CORE
#define compat_lock_field(lock, name) ((lock)->c.flc_##name)
#else
#define compat_lock_field(lock, name) ((lock)->fl_##name)
#endif

#if COMPAT_HAS_PROTO_ACCEPT_ARG
#define COMPAT_ACCEPT_PARAMETERS struct proto_accept_arg *argument
#else
#define COMPAT_ACCEPT_PARAMETERS int flags, bool in_kernel
#endif

#if COMPAT_HAS_SOCKADDR_UNSIZED
#define compat_socket_address struct sockaddr_unsized
#else
#define compat_socket_address struct sockaddr
#endif

#if COMPAT_HAS_ZAP_SPECIAL_VMA_RANGE
#define compat_unmap_frames zap_special_vma_range
#else
#define compat_unmap_frames zap_vma_ptes
#endif

static inline void compat_change_vm_flags(struct vm_area_struct *vma, vm_flags_t set,
					  vm_flags_t clear)
{
#if COMPAT_HAS_VM_FLAGS_MOD
	vm_flags_mod(vma, set, clear);
#else
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
#endif
}

/* An empty file of shared memory, for which none is reserved. */
static inline struct file *compat_shmem_file(const char *name, loff_t size)
{
#ifdef mk_vma_flags
	return kernel_function(shmem_kernel_file_setup)(name, size,
							mk_vma_flags(VMA_NORESERVE_BIT));
#else
	return kernel_function(shmem_kernel_file_setup)(name, size, VM_NORESERVE);
#endif
}

/* As cpu_is_isolated(), which modules cannot call on every kernel. */
static inline bool compat_cpu_is_isolated(int cpu)
{
	return !housekeeping_test_cpu(cpu, HK_TYPE_DOMAIN) ||
	       !housekeeping_test_cpu(cpu, HK_TYPE_TICK) ||
	       (COMPAT_CPUSETS_KEEP_ISOLATED_CPUS && kernel_function(cpuset_cpu_is_isolated)(cpu));
}

/* Unlike task_is_running(), also true of a task that was preempted while preparing to sleep. */
static inline bool compat_task_is_runnable(struct task_struct *task)
{
#if COMPAT_HAS_TASK_IS_RUNNABLE
	return task_is_runnable(task);
#else
	return READ_ONCE(task->on_rq);
#endif
}

static inline void compat_eventfd_signal(struct eventfd_ctx *eventfd)
{
#if COMPAT_HAS_EVENTFD_SIGNAL_COUNT
	eventfd_signal(eventfd, 1);
#else
	eventfd_signal(eventfd);
#endif
}

/* Later kernels do this as part of the open, which no header shows. */
static inline void compat_notify_open(struct file *file)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 5, 0)
	fsnotify_open(file);
#endif
}

static inline int compat_dequeue_signal(sigset_t *blocked)
{
	kernel_siginfo_t info;
	enum pid_type type;

#if COMPAT_HAS_DEQUEUE_SIGNAL_TASK
	return dequeue_signal(current, blocked, &info, &type);
#else
	return dequeue_signal(blocked, &info, &type);
#endif
}

static inline struct file *compat_accept(struct file *file, int file_flags, void __user *address,
					 int __user *length, int flags)
{
#if COMPAT_HAS_DO_ACCEPT_ARG
	struct proto_accept_arg arg = { .flags = file_flags };

	return kernel_function(do_accept)(file, &arg, address, length, flags);
#else
	return kernel_function(do_accept)(file, file_flags, address, length, flags);
#endif
}

static inline void compat_hrtimer_setup(struct hrtimer *timer,
					enum hrtimer_restart (*expired)(struct hrtimer *timer))
{
#if COMPAT_HAS_HRTIMER_SETUP
	hrtimer_setup(timer, expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	timer->function = expired;
#endif
}

#endif
