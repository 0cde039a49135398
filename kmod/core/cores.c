// SPDX-License-Identifier: GPL-2.0
#include "cores.h"

#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>
#include <linux/sched/stat.h>
#include <linux/string.h>
#include <linux/workqueue.h>

#include "compat/arch.h"
#include "compat/compat.h"
#include "compat/symbols.h"
#include "settings.h"

#define TIMED_PAUSES 256
#define TIMINGS 8

struct core {
	atomic_t rings_served;
	atomic_t owners; /* rings whose owner is pinned here */
	atomic_t spinning_owners; /* those of them that are watched */
};

struct cpumask memsc_cores __read_mostly;

/* Dedicated cores on which a real-time task has starved a worker, until their scanners run again. */
static struct cpumask starved __read_mostly;
static atomic_t changes __read_mostly;
static DEFINE_PER_CPU(struct core, uses);
DEFINE_PER_CPU(unsigned long, memsc_quiescent_at);
static u64 timed_pauses_ns __ro_after_init = U64_MAX;

static int parse_cores(const char *list, struct cpumask *cores)
{
	int length = strcspn(list, "\r\n");

	if (!*list) {
		if (!cpumask_andnot(cores, cpu_online_mask, housekeeping_cpumask(HK_TYPE_DOMAIN)))
			cpumask_set_cpu(cpumask_last(cpu_online_mask), cores);
		return 0;
	}
	if (*skip_spaces(list + length) || cpulist_parse(list, cores) || cpumask_empty(cores)) {
		pr_err("cpus=%.*s is not a list of this machine's CPUs, such as 2,4-5\n", length,
		       list);
		return -EINVAL;
	}
	if (!cpumask_subset(cores, cpu_online_mask)) {
		pr_err("cpus=%.*s names a CPU that is not online; those are %*pbl\n", length, list,
		       cpumask_pr_args(cpu_online_mask));
		return -EINVAL;
	}
	return 0;
}

/* An empty list stands for the default. The caller holds the kernel's lock for parameters. */
int memsc_cores_set(const char *list)
{
	static struct cpumask cores;
	int error = parse_cores(skip_spaces(list), &cores);

	if (error)
		return error;
	cpumask_copy(&memsc_cores, &cores);
	memsc_cores_changed();
	return 0;
}

void memsc_cores_changed(void)
{
	/* Pairs with memsc_cores_generation(): whoever has seen half of a change sees the number change. */
	smp_mb__before_atomic();
	atomic_inc(&changes);
}

/*
 * A number that changes with the usable cores. Read it before choosing a core, and choose again when
 * it differs. It includes the count of active CPUs, which rises only after the hotplug callback.
 */
u64 memsc_cores_generation(void)
{
	return (u64)atomic_read_acquire(&changes) << 32 | num_active_cpus();
}

void memsc_cores_set_starved(int cpu, bool is_starved)
{
	if (is_starved ? !cpumask_test_and_set_cpu(cpu, &starved) :
			 cpumask_test_and_clear_cpu(cpu, &starved))
		memsc_cores_changed();
}

bool memsc_cores_is_starved(int cpu)
{
	return cpumask_test_cpu(cpu, &starved);
}

/* Removes the starved cores from @cpus, unless none would be left. */
static void avoid_starved(struct cpumask *cpus)
{
	if (!cpumask_subset(cpus, &starved))
		cpumask_andnot(cpus, cpus, &starved);
}

/* Removes the isolated CPUs in the same way. The scheduler would never move a task off one. */
static void avoid_isolated(struct cpumask *cpus)
{
	if (cpumask_intersects(cpus, housekeeping_cpumask(HK_TYPE_DOMAIN)))
		cpumask_and(cpus, cpus, housekeeping_cpumask(HK_TYPE_DOMAIN));
}

/* A pause takes from 3 to 50 ns, by processor, and far longer in an emulator. */
static void __init time_pauses(void)
{
	for (int timing = 0; timing < TIMINGS; timing++) {
		u64 start = ktime_get_ns();

		for (int i = 0; i < TIMED_PAUSES; i++)
			memsc_arch_pause();
		timed_pauses_ns =
			clamp_t(u64, ktime_get_ns() - start, TIMED_PAUSES, timed_pauses_ns);
	}
}

void __init memsc_cores_init(void)
{
	time_pauses();
	kernel_param_lock(THIS_MODULE);
	if (cpumask_empty(&memsc_cores))
		memsc_cores_set("");
	kernel_param_unlock(THIS_MODULE);
}

/* The number of pauses that fill a caller's time for spinning. */
unsigned int memsc_cores_spins(void)
{
	return div64_u64((u64)READ_ONCE(memsc_spin_us) * NSEC_PER_USEC * TIMED_PAUSES,
			 timed_pauses_ns);
}

void memsc_cores_of_cpuset(struct task_struct *task, struct cpumask *cpus)
{
	if (IS_ENABLED(CONFIG_CPUSETS))
		kernel_function(cpuset_cpus_allowed)(task, cpus);
	else
		cpumask_copy(cpus, cpu_possible_mask);
}

/* Confines a task to those of @wanted that are in its cpuset and not starved, if any are. */
void memsc_cores_pin(struct task_struct *task, const struct cpumask *wanted)
{
	cpumask_var_t cpus;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return;
	memsc_cores_of_cpuset(task, cpus);
	avoid_starved(cpus);
	if (cpumask_and(cpus, cpus, wanted))
		set_cpus_allowed_ptr(task, cpus);
	/* The cpuset may have shrunk in between. */
	memsc_cores_of_cpuset(task, cpus);
	if (!cpumask_subset(task->cpus_ptr, cpus))
		set_cpus_allowed_ptr(task, cpus);
	free_cpumask_var(cpus);
}

/* Gives a task the ordinary CPUs of its cpuset, other than @avoided, which may be MEMSC_NO_CORE. */
void memsc_cores_unpin(struct task_struct *task, int avoided)
{
	cpumask_var_t cpus;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return;
	memsc_cores_of_cpuset(task, cpus);
	cpumask_and(cpus, cpus, cpu_active_mask);
	if (avoided != MEMSC_NO_CORE)
		cpumask_clear_cpu(avoided, cpus);
	avoid_starved(cpus);
	avoid_isolated(cpus);
	memsc_cores_pin(task, cpus);
	free_cpumask_var(cpus);
}

/* An active CPU that is neither isolated nor dedicated, or else WORK_CPU_UNBOUND. */
int memsc_cores_first_ordinary(void)
{
	int cpu;

	for_each_cpu_and(cpu, housekeeping_cpumask(HK_TYPE_DOMAIN), cpu_active_mask)
		if (!cpumask_test_cpu(cpu, &memsc_cores) &&
		    housekeeping_test_cpu(cpu, HK_TYPE_TICK))
			return cpu;
	return WORK_CPU_UNBOUND;
}

/* The only CPU on which @task may run, or MEMSC_NO_CORE. */
int memsc_cores_pinned_to(struct task_struct *task)
{
	unsigned int cpu = cpumask_first(&task->cpus_mask);

	/* The mask may be changing. */
	return READ_ONCE(task->nr_cpus_allowed) == 1 && cpu < nr_cpu_ids ? cpu : MEMSC_NO_CORE;
}

/* Whether @task is confined to isolated CPUs. */
bool memsc_task_is_isolated(struct task_struct *task)
{
	int cpu;

	for_each_cpu_and(cpu, &task->cpus_mask, cpu_active_mask)
		if (!compat_cpu_is_isolated(cpu))
			return false;
	return true;
}

static int refuse(const char *text, const struct kernel_param *param)
{
	pr_err("%s can only be read\n", param->name);
	return -EPERM;
}

/* The router takes its list from here, so that it agrees with the function above. */
static int get_isolated(char *page, const struct kernel_param *param)
{
	static struct cpumask isolated; /* under the kernel's lock for parameters */
	int cpu;

	cpumask_clear(&isolated);
	for_each_possible_cpu(cpu)
		if (compat_cpu_is_isolated(cpu))
			cpumask_set_cpu(cpu, &isolated);
	return scnprintf(page, PAGE_SIZE, "%*pbl\n", cpumask_pr_args(&isolated));
}

static const struct kernel_param_ops isolated_ops = { .set = refuse, .get = get_isolated };

module_param_cb(isolated, &isolated_ops, NULL, 0444);
MODULE_PARM_DESC(isolated, "The CPUs that isolcpus, nohz_full or a cpuset isolates (read-only)");

/* Whether @cpu is on another NUMA node than the one where @task runs. */
bool memsc_cores_remote(struct task_struct *task, int cpu)
{
	return cpu_to_node(cpu) != cpu_to_node(task_cpu(task));
}

/* The cost of putting @owner's workers on a core. Each term outweighs all later ones. */
static u64 cost_of(struct task_struct *owner, int cpu)
{
	struct core *core = per_cpu_ptr(&uses, cpu);
	u64 sum = cpu == memsc_cores_pinned_to(owner);

	sum = sum << 1 | (atomic_read(&core->spinning_owners) > 0);
	sum = sum << 1 | (atomic_read(&core->owners) > 0);
	sum = sum << 1 | (cpu == raw_smp_processor_id());
	sum = sum << 1 | memsc_cores_remote(owner, cpu);
	sum = sum << 1 | cpumask_test_cpu(cpu, &owner->cpus_mask);
	return sum << 32 | (u32)atomic_read(&core->rings_served);
}

/*
 * Fills @usable with the CPUs that the calling thread's workers may run on, and returns the best
 * dedicated core among them for a ring of @owner's, or MEMSC_NO_CORE.
 */
int memsc_cores_choose(struct task_struct *owner, struct cpumask *usable)
{
	int cpu, best = MEMSC_NO_CORE;
	u64 least = U64_MAX;

	memsc_cores_of_cpuset(current, usable);
	cpumask_and(usable, usable, cpu_active_mask);
	avoid_starved(usable);

	for_each_cpu_and(cpu, usable, &memsc_cores) {
		u64 sum = cost_of(owner, cpu);

		if (sum < least) {
			best = cpu;
			least = sum;
		}
	}
	if (best != MEMSC_NO_CORE)
		cpumask_and(usable, usable, &memsc_cores);
	else
		avoid_isolated(usable);
	return best;
}

/* Whether the calling thread and its workers would have to take turns on one CPU. */
bool memsc_cores_only_one(void)
{
	cpumask_var_t cpus;
	bool one;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return false;
	memsc_cores_choose(current, cpus);
	cpumask_or(cpus, cpus, current->cpus_ptr);
	cpumask_and(cpus, cpus, cpu_active_mask);
	one = cpumask_weight(cpus) == 1;
	free_cpumask_var(cpus);
	return one;
}

/* Whether the calling thread's cpuset lacks a dedicated core. */
bool memsc_cores_none_in_cpuset(void)
{
	cpumask_var_t cpus;
	bool none;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return false;
	memsc_cores_of_cpuset(current, cpus);
	none = !cpumask_intersects(cpus, &memsc_cores);
	free_cpumask_var(cpus);
	return none;
}

void memsc_cores_count_ring(int cpu, int change)
{
	if (cpu != MEMSC_NO_CORE)
		atomic_add(change, &per_cpu(uses, cpu).rings_served);
}

void memsc_cores_count_owner(int cpu, bool spins, int change)
{
	if (cpu == MEMSC_NO_CORE)
		return;
	atomic_add(change, &per_cpu(uses, cpu).owners);
	if (spins)
		atomic_add(change, &per_cpu(uses, cpu).spinning_owners);
}

/* Whether the owner of any ring is pinned to @cpu. */
bool memsc_cores_has_owner(int cpu)
{
	return atomic_read(&per_cpu(uses, cpu).owners);
}

/* Whether any of @cpus has no ring's owner pinned to it. */
bool memsc_cores_any_free(const struct cpumask *cpus)
{
	int cpu;

	for_each_cpu_and(cpu, cpus, cpu_active_mask)
		if (!memsc_cores_has_owner(cpu))
			return true;
	return false;
}

bool memsc_cores_any_idle(const struct cpumask *cpus)
{
	int cpu;

	for_each_cpu_and(cpu, cpus, cpu_active_mask)
		if (kernel_function(idle_cpu)(cpu))
			return true;
	return false;
}

/*
 * Gets the calling thread off its worker's core, if it is there and an ordinary one is idle. The
 * load balancer would not: the two take turns, so it never sees both runnable. False if it stays.
 */
bool memsc_cores_step_aside(int cpu)
{
	int other;

	if (raw_smp_processor_id() != cpu)
		return true;
	if (!IS_ENABLED(CONFIG_NUMA_BALANCING))
		return false;
	for_each_cpu_wrap(other, current->cpus_ptr, cpu) {
		if (cpu_active(other) && !cpumask_test_cpu(other, &memsc_cores) &&
		    kernel_function(idle_cpu)(other)) {
			kernel_function(migrate_task_to)(current, other);
			break;
		}
	}
	return raw_smp_processor_id() != cpu;
}

/*
 * Whether another task wants this core. A task that has gone to sleep may stay on the run queue
 * until it is next picked, so give the scheduler that chance before counting.
 */
bool memsc_cores_contended(void)
{
	if (single_task_running())
		return false;
	yield();
	return !single_task_running();
}

void __memsc_cores_quiesce(void)
{
	local_irq_disable();
	__this_cpu_write(memsc_quiescent_at, jiffies);
	kernel_function(rcu_momentary_dyntick_idle)();
	local_irq_enable();
	rcu_tasks_qs(current, false);
}
