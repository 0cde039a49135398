// SPDX-License-Identifier: GPL-2.0
#include "bandwidth.h"

#include <linux/cgroup.h>
#include <linux/kernel_stat.h>

#include "compat/layout.h"
#include "compat/symbols.h"

/* Adds time that a scanner has spent for @task to its cgroup's cpu.stat. No quota can hold it. */
void memsc_bandwidth_charge(struct task_struct *task, u64 ns)
{
#ifdef CONFIG_CGROUPS
	struct cgroup *cgroup;

	rcu_read_lock();
	cgroup = task_dfl_cgroup(task);
	if (ns && cgroup_parent(cgroup)) {
		kernel_function(__cgroup_account_cputime)(cgroup, ns);
		kernel_function(__cgroup_account_cputime_field)(cgroup, CPUTIME_SYSTEM, ns);
	}
	rcu_read_unlock();
#endif
}

/* A caller and the worker that polls for it. */
#define POLLING_CORES 2

/* Offsets from the css of a struct task_group, which is private to the kernel. */
static struct {
	long quota; /* nanoseconds in each period, or U64_MAX */
	long period;
	long throttled; /* the number of periods in which the quota ran out */
	bool known;
} layout __ro_after_init;

void __init memsc_bandwidth_init(void)
{
	long css = memsc_layout_offset("task_group", "css");
	long bandwidth = memsc_layout_offset("task_group", "cfs_bandwidth") - max(css, 0L);

	layout.quota = bandwidth + memsc_layout_offset("cfs_bandwidth", "quota");
	layout.period = bandwidth + memsc_layout_offset("cfs_bandwidth", "period");
	layout.throttled = bandwidth + memsc_layout_offset("cfs_bandwidth", "nr_throttled");
	layout.known = css >= 0 && layout.quota >= 0 && layout.period >= 0 && layout.throttled >= 0;
	if (IS_ENABLED(CONFIG_CFS_BANDWIDTH) && !layout.known)
		pr_notice("no BTF for CPU quotas, so workers will poll in spite of them\n");
}

static bool is_below(const void *css, unsigned int cores)
{
	return READ_ONCE(*(const u64 *)(css + layout.quota)) <
	       READ_ONCE(*(const u64 *)(css + layout.period)) * cores;
}

static bool is_limited(const void *css)
{
	return is_below(css, num_active_cpus());
}

static bool is_tight(const void *css)
{
	return is_limited(css) &&
	       (is_below(css, POLLING_CORES) || READ_ONCE(*(const int *)(css + layout.throttled)));
}

static bool any_cgroup(struct task_struct *task, bool (*test)(const void *css))
{
	bool found = false;
#ifdef CONFIG_CFS_BANDWIDTH
	const struct cgroup_subsys_state *css;

	rcu_read_lock();
	/* The root has no quota. */
	for (css = task_css(task, cpu_cgrp_id); css->parent && layout.known && !found;
	     css = css->parent)
		found = test(css);
	rcu_read_unlock();
#endif
	return found;
}

/* Whether a quota gives @task less than the whole machine. */
bool memsc_bandwidth_is_limited(struct task_struct *task)
{
	return any_cgroup(task, is_limited);
}

/*
 * Whether polling for @task would take CPU time that its cgroup, or one above that, needs. That is
 * so under a quota of less than two cores, and under one that has run out before, unless it covers
 * the whole machine. Takes no lock and does not sleep. The caller keeps @task from being freed.
 */
bool memsc_bandwidth_is_tight(struct task_struct *task)
{
	return any_cgroup(task, is_tight);
}
