// SPDX-License-Identifier: GPL-2.0
#include "headroom.h"

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/user_namespace.h>

#include "compat/layout.h"

/* Workers leave this many tasks to the program, which may start some before they have gone. */
#define RESERVED_TASKS 16

/* Offsets from the css of a struct pids_cgroup, which is private to the kernel. */
static struct {
	long counter;
	long limit;
	bool known;
} layout __ro_after_init;

void __init memsc_headroom_init(void)
{
	long css = memsc_layout_offset("pids_cgroup", "css");

	layout.counter = memsc_layout_offset("pids_cgroup", "counter") - max(css, 0L);
	layout.limit = memsc_layout_offset("pids_cgroup", "limit") - max(css, 0L);
	layout.known = css >= 0 && layout.counter >= 0 && layout.limit >= 0;
	if (IS_ENABLED(CONFIG_CGROUP_PIDS) && !layout.known)
		pr_notice("no BTF for pids.max, so workers may take a cgroup's last tasks\n");
}

static bool cgroups_have_room(struct task_struct *task, unsigned int tasks)
{
#ifdef CONFIG_CGROUP_PIDS
	const struct cgroup_subsys_state *css;

	/* The root has no limit. */
	for (css = task_css(task, pids_cgrp_id); css->parent && layout.known; css = css->parent)
		if (atomic64_read((const void *)css + layout.counter) + tasks >
		    atomic64_read((const void *)css + layout.limit))
			return false;
#endif
	return true;
}

/* Whether RLIMIT_NPROC lets the process start no task, however many of its workers leave. */
bool memsc_headroom_forbids_threads(struct task_struct *task)
{
	return task_rlimit(task, RLIMIT_NPROC) <= 1;
}

static bool user_has_room(struct task_struct *task, unsigned int tasks)
{
	const struct cred *cred = __task_cred(task);

	return uid_eq(cred->uid, GLOBAL_ROOT_UID) || memsc_headroom_forbids_threads(task) ||
	       get_rlimit_value(cred->ucounts, UCOUNT_RLIMIT_NPROC) + tasks <=
		       task_rlimit(task, RLIMIT_NPROC);
}

/*
 * Why workers that the program has not asked for could make it meet a limit, or 0. A forwarded call
 * takes the time of two threads, so that holds for any RLIMIT_CPU. The caller has a reference to @task.
 */
enum memsc_bounce memsc_headroom_lacking(struct task_struct *task, unsigned int new_workers)
{
	unsigned int tasks = RESERVED_TASKS + new_workers;
	bool room;

	if (task_rlimit(task, RLIMIT_CPU) != RLIM_INFINITY)
		return MEMSC_BOUNCE_QUOTA;
	rcu_read_lock();
	room = cgroups_have_room(task, tasks) && user_has_room(task, tasks);
	rcu_read_unlock();
	return room ? 0 : MEMSC_BOUNCE_NO_WORKER;
}

/* Whether the process's CPU time will bring a signal: by RLIMIT_CPU, or by a timer. */
bool memsc_headroom_has_cpu_timer(struct task_struct *task)
{
#ifdef CONFIG_POSIX_TIMERS
	return READ_ONCE(task->signal->posix_cputimers.timers_active);
#else
	return false;
#endif
}
