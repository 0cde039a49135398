/* SPDX-License-Identifier: GPL-2.0 */
/* The dedicated cores, and who else wants them. */
#ifndef MEMSC_CORES_H
#define MEMSC_CORES_H

#include <linux/cpumask.h>
#include <linux/jiffies.h>
#include <linux/percpu.h>
#include <linux/sched.h>

/* In place of a core, for workers whose cpuset holds no dedicated one. */
#define MEMSC_NO_CORE (-1)

/* How long a poller with nothing to do may keep another task off its core. */
#define MEMSC_GRACE_NS 20000

/* May change at any time, and may hold CPUs that have gone offline. */
extern struct cpumask memsc_cores;

DECLARE_PER_CPU(unsigned long, memsc_quiescent_at); /* in jiffies */

void memsc_cores_init(void);
int memsc_cores_set(const char *list);
void memsc_cores_changed(void);
u64 memsc_cores_generation(void);
void memsc_cores_set_starved(int cpu, bool is_starved);
bool memsc_cores_is_starved(int cpu);
void memsc_cores_of_cpuset(struct task_struct *task, struct cpumask *cpus);
void memsc_cores_pin(struct task_struct *task, const struct cpumask *wanted);
void memsc_cores_unpin(struct task_struct *task, int avoided);
int memsc_cores_first_ordinary(void);
int memsc_cores_pinned_to(struct task_struct *task);
bool memsc_task_is_isolated(struct task_struct *task);
bool memsc_cores_remote(struct task_struct *task, int cpu);
int memsc_cores_choose(struct task_struct *owner, struct cpumask *usable);
bool memsc_cores_only_one(void);
bool memsc_cores_none_in_cpuset(void);
void memsc_cores_count_ring(int cpu, int change);
void memsc_cores_count_owner(int cpu, bool spins, int change);
bool memsc_cores_has_owner(int cpu);
bool memsc_cores_any_free(const struct cpumask *cpus);
bool memsc_cores_any_idle(const struct cpumask *cpus);
bool memsc_cores_step_aside(int cpu);
bool memsc_cores_contended(void);
unsigned int memsc_cores_spins(void);
void __memsc_cores_quiesce(void);

/*
 * For loops that keep a core without scheduling: reports a quiescent state to RCU, once in a jiffy.
 * A nohz_full core has no tick to do that, and would hold up every grace period on the machine.
 */
static inline void memsc_cores_quiesce(void)
{
	unsigned long elapsed = jiffies - this_cpu_read(memsc_quiescent_at);

	if (unlikely(elapsed))
		__memsc_cores_quiesce();
}

#endif
