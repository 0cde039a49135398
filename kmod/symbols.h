/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of the kernel that are not exported to modules. With indirect branch tracking most of
 * these functions cannot be reached through a pointer, so each has a static call.
 */
#ifndef MEMSC_SYMBOLS_H
#define MEMSC_SYMBOLS_H

#include <linux/blk-cgroup.h>
#include <linux/cpuset.h>
#include <linux/fs.h>
#include <linux/memcontrol.h>
#include <linux/mempolicy.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/socket.h>
#include <linux/static_call.h>
#include <linux/task_work.h>
#include <asm/syscall.h>

/*
 * Each line is F(name, type, needed). A function that the kernel's configuration leaves out must
 * not be called.
 */
/* clang-format off */
#define MEMSC_KERNEL_FUNCTIONS(F)								\
	F(x64_sys_call, x64_sys_call, true)							\
	F(create_io_thread, create_io_thread, true)						\
	F(wake_up_new_task, wake_up_new_task, true)						\
	F(wake_up_state, wake_up_state, true)							\
	F(get_signal, get_signal, true)								\
	F(do_exit, void(long), true)								\
	F(task_work_run, task_work_run, true)							\
	F(idle_cpu, idle_cpu, true)								\
	F(vfs_read, vfs_read, true)								\
	F(vfs_write, vfs_write, true)								\
	F(do_accept, do_accept, true)								\
	F(__sys_connect_file, __sys_connect_file, true)						\
	F(__sys_sendmsg_sock, __sys_sendmsg_sock, true)						\
	F(__sys_recvmsg_sock, __sys_recvmsg_sock, true)						\
	F(cpuset_cpus_allowed, cpuset_cpus_allowed, IS_ENABLED(CONFIG_CPUSETS))			\
	F(mem_cgroup_handle_over_high, void(gfp_t), IS_ENABLED(CONFIG_MEMCG))			\
	F(blkcg_maybe_throttle_current, void(void), IS_ENABLED(CONFIG_BLK_CGROUP))		\
	F(__mpol_equal, bool(struct mempolicy *, struct mempolicy *), IS_ENABLED(CONFIG_NUMA))	\
	F(migrate_task_to, int(struct task_struct *, int), IS_ENABLED(CONFIG_NUMA_BALANCING))
/* clang-format on */

#define MEMSC_DECLARE(name, type, needed) DECLARE_STATIC_CALL(memsc_##name, type);
MEMSC_KERNEL_FUNCTIONS(MEMSC_DECLARE)

#define kernel_function(name) static_call(memsc_##name)

/* The number of audit rules for system calls. */
extern const int *memsc_audit_rules;

int memsc_symbols_init(void);

#endif
