// SPDX-License-Identifier: GPL-2.0
#include "policy.h"

#include <linux/kernel_stat.h>
#include <linux/sched/stat.h>
#include <linux/tick.h>

#include "channel.h"
#include "compat/symbols.h"
#include "core/bandwidth.h"
#include "core/cores.h"
#include "core/process.h"
#include "sender.h"
#include "tcp.h"

/* The period of reviews. No byte waits for a starved sender much longer than two periods. */
#define REVIEW_JIFFIES msecs_to_jiffies(4)
#define SHORTEST_WINDOW_NS (2 * NSEC_PER_MSEC)
/* A stopped outbox keeps its channels and buffers this long. */
#define LINGER_NS NSEC_PER_SEC
/* An outbox that stops sooner than this after its start has to wait before it starts again. */
#define GOOD_RUN_NS (200 * NSEC_PER_MSEC)
#define FIRST_BACK_OFF_NS (10 * NSEC_PER_MSEC)
#define STRIKES 3
/* The rough cost of a send, and so the saving that is expected of each newly opened channel. */
#define SEND_NS 5000
/* An upper bound on the time to read and handle a cheap request. */
#define REQUEST_NS 20000

/* What has happened since the last review. */
struct window {
	u64 now, length;
	s64 idle_ns; /* of the watched CPU */
	struct memsc_effort effort;
	int origin; /* a CPU from which sends have come lately */
	bool crowded; /* a core has been given up to other tasks */
};

/* The time for which @cpu has been idle. Only a tickless kernel has the exact figure. */
static u64 idle_us(int cpu)
{
	u64 exact = get_cpu_idle_time_us(cpu, NULL);

	return exact != -1ULL ? exact :
				div_u64(kcpustat_cpu(cpu).cpustat[CPUTIME_IDLE], NSEC_PER_USEC);
}

static void begin_window(struct memsc_sends *outbox, u64 now, int watched_cpu)
{
	outbox->reviewed_at = now;
	WRITE_ONCE(outbox->watched_cpu, watched_cpu);
	outbox->idle_us = idle_us(watched_cpu);
	atomic_set(&outbox->opened, 0);
	atomic_set(&outbox->wasted, 0);
}

static bool is_assigned(const struct memsc_sends *outbox, int cpu)
{
	for (int i = 0; i < MEMSC_OUTBOX_SENDERS; i++)
		if (outbox->assignments[i].active && outbox->assignments[i].cpu == cpu)
			return true;
	return false;
}

/* Lower is better: 0 is idle, 1 sends for others, 2 is busy, 3 has this task or a ring's owner. */
static int rank(struct memsc_sends *outbox, int cpu)
{
	if (cpu == task_cpu(outbox->task) || memsc_cores_has_owner(cpu))
		return 3;
	if (memsc_sender_is_serving(cpu))
		return 1;
	/* A core that runs only this review counts as idle; the scheduler favours those for it. */
	if (cpu == raw_smp_processor_id())
		return single_task_running() ? 0 : 2;
	return kernel_function(idle_cpu)(cpu) ? 0 : 2;
}

/* Assigns the best core of @cpus, unless its rank is above @worst. Ties go to the task's node. */
static bool add_sender(struct memsc_sends *outbox, const struct cpumask *cpus, int worst)
{
	struct memsc_assignment *assignment = outbox->assignments;
	int cpu, best = -1, least = INT_MAX;

	for_each_cpu_and(cpu, cpus, &memsc_cores) {
		int value = 2 * rank(outbox, cpu) + memsc_cores_remote(outbox->task, cpu);

		if (value / 2 <= worst && value < least &&
		    memsc_sender_exists(cpu, outbox->always) && !is_assigned(outbox, cpu)) {
			best = cpu;
			least = value;
		}
	}
	if (best < 0)
		return false;
	while (assignment->active || memsc_sender_is_in_pass(assignment))
		if (++assignment == outbox->assignments + MEMSC_OUTBOX_SENDERS)
			return false;
	assignment->last_origin = task_cpu(outbox->task);
	assignment->outbox = outbox;
	assignment->reviewed.passes = READ_ONCE(assignment->effort.passes);
	assignment->reviewed_lost_ns = memsc_sender_lost_ns(best);
	if (!memsc_sender_assign(assignment, best))
		return false;
	WRITE_ONCE(outbox->nr_senders, outbox->nr_senders + 1);
	return true;
}

static void remove_sender(struct memsc_assignment *assignment)
{
	memsc_sender_dismiss(assignment);
	WRITE_ONCE(assignment->outbox->nr_senders, assignment->outbox->nr_senders - 1);
}

static void set_running(struct memsc_sends *outbox, bool running, u64 now)
{
	outbox->changed_at = now;
	WRITE_ONCE(outbox->shared->behind, 0);
	WRITE_ONCE(outbox->shared->running, running);
	WRITE_ONCE(outbox->running, running);
}

/* Starts the outbox. Its task calls this with its lock held. Returns 0, or why it cannot run. */
enum memsc_bounce memsc_policy_start(struct memsc_sends *outbox, bool always)
{
	u64 now = ktime_get_ns();
	cpumask_var_t cpus;
	bool found;

	WRITE_ONCE(outbox->always, always);
	if (READ_ONCE(outbox->barred))
		return MEMSC_BOUNCE_CLOSES;
	if (outbox->running)
		return 0;
	if (!always && now - outbox->changed_at < outbox->back_off_ns)
		return outbox->back_off_reason;
	/* The senders' time is charged to the cgroup, but the scheduler cannot throttle them. */
	if (memsc_bandwidth_is_limited(current))
		return MEMSC_BOUNCE_QUOTA;
	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return MEMSC_BOUNCE_NO_WORKER;
	memsc_cores_of_cpuset(current, cpus);
	found = add_sender(outbox, cpus, always ? INT_MAX : 1);
	free_cpumask_var(cpus);
	if (!found)
		return MEMSC_BOUNCE_CROWDED;

	outbox->strikes = 0;
	outbox->gained_at = now;
	outbox->swept_at = jiffies;
	WRITE_ONCE(outbox->runs, outbox->runs + 1);
	begin_window(outbox, now, raw_smp_processor_id());
	set_running(outbox, true, now);
	memsc_outbox_review_soon(outbox, REVIEW_JIFFIES);
	return 0;
}

static void charge(struct memsc_sends *outbox, u64 ns)
{
	atomic64_add(ns, &outbox->process->stats.sender_ns);
	memsc_bandwidth_charge(outbox->task, ns);
}

static u64 take_growth(const u64 *total, u64 *reviewed)
{
	u64 before = *reviewed;

	*reviewed = READ_ONCE(*total);
	return *reviewed - before;
}

#define growth(assignment, field) \
	take_growth(&(assignment)->effort.field, &(assignment)->reviewed.field)

/* Sums and charges the senders' work since the last review, that of removed senders included. */
static void collect_effort(struct memsc_sends *outbox, struct memsc_effort *sum)
{
	for (int i = 0; i < MEMSC_OUTBOX_SENDERS; i++) {
		struct memsc_assignment *assignment = &outbox->assignments[i];

		sum->sends += growth(assignment, sends);
		sum->watched_sends += growth(assignment, watched_sends);
		sum->transmits += growth(assignment, transmits);
		sum->transmit_ns += growth(assignment, transmit_ns);
		sum->run_ns += growth(assignment, run_ns);
	}
	if (sum->run_ns)
		charge(outbox, sum->run_ns);
}

static bool keeps_core(struct memsc_assignment *assignment, const struct window *window,
		       const struct cpumask *cpus)
{
	u64 before = assignment->reviewed_lost_ns;
	int cpu = assignment->cpu;

	assignment->reviewed_lost_ns = memsc_sender_lost_ns(cpu);
	if (!growth(assignment, passes)) {
		memsc_sender_rescue(cpu);
		return false;
	}
	if (!memsc_sender_exists(cpu, false) || !cpumask_test_cpu(cpu, cpus))
		return false;
	return assignment->outbox->always ||
	       assignment->reviewed_lost_ns - before < window->length / 4;
}

/* Gives up the cores that others want, and keeps about as many as there is work for. */
static void review_cores(struct memsc_sends *outbox, struct window *window,
			 const struct cpumask *cpus)
{
	u64 load = div64_u64(window->effort.transmit_ns * 100, window->length);
	struct memsc_assignment *last = NULL;

	for (int i = 0; i < MEMSC_OUTBOX_SENDERS; i++) {
		struct memsc_assignment *assignment = &outbox->assignments[i];

		if (!assignment->active)
			continue;
		if (keeps_core(assignment, window, cpus)) {
			last = assignment;
		} else {
			remove_sender(assignment);
			window->crowded = true;
		}
	}
	if (!last)
		return;
	window->origin = READ_ONCE(last->last_origin);
	if (load > 75 * outbox->nr_senders && !window->crowded)
		add_sender(outbox, cpus, 0);
	else if (load < 50 * (outbox->nr_senders - 1))
		remove_sender(last);
}

/* Whether the senders spare the process 5% of a core, and a CPU would be full without them. */
static bool gains(struct memsc_sends *outbox, const struct window *window)
{
	const struct memsc_effort *effort = &window->effort;
	s64 send_ns = div64_u64(effort->transmit_ns, effort->transmits ?: 1);
	s64 events = atomic_read(&outbox->opened) - 2L * atomic_read(&outbox->wasted);
	s64 length = window->length;

	return send_ns * (s64)effort->sends + events * SEND_NS >= length / 20 &&
	       window->idle_ns - send_ns * (s64)effort->watched_sends <= length / 4;
}

/*
 * Whether a busy process without sends may still be in one pass of its event loop. A server can
 * read a request from each of its sockets before it answers any.
 */
static bool may_be_reading(struct memsc_sends *outbox, const struct window *window)
{
	return outbox->saturated && !window->effort.sends &&
	       window->now - outbox->gained_at < (u64)atomic_read(&outbox->nr_sockets) * REQUEST_NS;
}

/*
 * Replaces the outbox's task by the main thread if it has exited, because a dead thread does not
 * follow its process into other cgroups. False if the main thread has exited too.
 */
static bool find_live_task(struct memsc_sends *outbox)
{
	struct task_struct *leader;

	if (!(READ_ONCE(outbox->task->flags) & PF_EXITING))
		return true;
	leader = get_pid_task(outbox->tgid, PIDTYPE_TGID);
	if (!leader)
		return false;
	put_task_struct(outbox->task);
	outbox->task = leader;
	return !(READ_ONCE(leader->flags) & PF_EXITING);
}

/* Returns 0, or why the outbox must stop. */
static enum memsc_bounce review_window(struct memsc_sends *outbox, struct window *window)
{
	cpumask_var_t cpus;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return MEMSC_BOUNCE_NO_WORKER;
	collect_effort(outbox, &window->effort);
	memsc_cores_of_cpuset(outbox->task, cpus);
	review_cores(outbox, window, cpus);
	free_cpumask_var(cpus);
	if (!outbox->nr_senders)
		return MEMSC_BOUNCE_CROWDED;
	if (memsc_bandwidth_is_limited(outbox->task))
		return MEMSC_BOUNCE_QUOTA;

	window->idle_ns = (idle_us(outbox->watched_cpu) - outbox->idle_us) * NSEC_PER_USEC;
	WRITE_ONCE(outbox->saturated, window->idle_ns < (s64)window->length / 16);
	if (outbox->always ? window->effort.sends : gains(outbox, window)) {
		outbox->strikes = 0;
		outbox->gained_at = window->now;
	} else if (++outbox->strikes >= STRIKES && !may_be_reading(outbox, window)) {
		return MEMSC_BOUNCE_NO_GAIN;
	}
	begin_window(outbox, window->now, window->origin);
	return 0;
}

static void stop(struct memsc_sends *outbox, enum memsc_bounce reason, u64 now)
{
	if (now - outbox->changed_at >= GOOD_RUN_NS)
		outbox->back_off_ns = 0;
	else
		outbox->back_off_ns =
			clamp_t(u64, 2 * outbox->back_off_ns, FIRST_BACK_OFF_NS, LINGER_NS);
	outbox->back_off_reason = reason;
	set_running(outbox, false, now);
	for (int i = 0; i < MEMSC_OUTBOX_SENDERS; i++)
		if (outbox->assignments[i].active)
			remove_sender(&outbox->assignments[i]);
	/* Pairs with the cmpxchg() in channel.c's open(), so that no channel stays open unseen. */
	smp_mb();
}

/* Calls @action on each socket, locked. A stopped outbox comes back to one that is in use. */
static void visit_sockets(struct memsc_sends *outbox, void (*action)(struct memsc_socket *socket))
{
	struct memsc_socket *socket;
	unsigned long index;

	xa_for_each(&outbox->sockets, index, socket) {
		socket = memsc_socket_find(outbox, index);
		if (!socket)
			continue;
		if (memsc_tcp_trylock(socket->sk)) {
			if (socket->outbox == outbox)
				action(socket);
			release_sock(socket->sk);
		} else {
			/* Close the channel, and mark it ready for a later sender. */
			memsc_channel_shut(memsc_outbox_channel(outbox, index));
			set_bit(index, memsc_outbox_ready(outbox));
			if (!outbox->running)
				memsc_socket_await_unlock(socket, outbox);
		}
		memsc_socket_put(socket);
		cond_resched();
	}
}

static void review_running(struct memsc_sends *outbox, u64 now)
{
	struct window window = { .now = now, .length = now - outbox->reviewed_at };
	enum memsc_bounce reason = 0;

	if (!READ_ONCE(outbox->mapping) || !memsc_holder_may_defer() || !find_live_task(outbox))
		reason = MEMSC_BOUNCE_DISABLED;
	else if (READ_ONCE(outbox->barred))
		reason = MEMSC_BOUNCE_CLOSES;
	else if (window.length >= SHORTEST_WINDOW_NS)
		reason = review_window(outbox, &window);

	if (reason) {
		stop(outbox, reason, now);
		return;
	}
	/* Check all holders now and then, or an idle channel would keep its credit for ever. */
	if (xchg(&outbox->suspect, false) ||
	    time_after(jiffies, outbox->swept_at + MEMSC_JUDGEMENT_JIFFIES)) {
		outbox->swept_at = jiffies;
		visit_sockets(outbox, memsc_channel_renew);
	}
}

/*
 * Rescues senders that were removed in mid-pass and have not finished it, since they may hold a
 * socket's lock. True if any is still in its pass.
 */
static bool rescue_dismissed(struct memsc_sends *outbox)
{
	bool any = false;

	for (int i = 0; i < MEMSC_OUTBOX_SENDERS; i++) {
		struct memsc_assignment *assignment = &outbox->assignments[i];
		bool overdue = !assignment->active && memsc_sender_is_in_pass(assignment);

		if (overdue && assignment->overdue)
			memsc_sender_rescue(assignment->cpu);
		assignment->overdue = overdue;
		any |= overdue;
	}
	return any;
}

/*
 * Flushes a stopped outbox's channels, and after LINGER_NS frees them and their buffers. Returns
 * the jiffies until the next review, or 0 for none.
 */
static unsigned long review_stopped(struct memsc_sends *outbox, u64 now)
{
	u64 stopped_ns = now - outbox->changed_at;
	struct memsc_effort effort = {};

	collect_effort(outbox, &effort);
	if (READ_ONCE(outbox->mapping) && stopped_ns < LINGER_NS) {
		visit_sockets(outbox, memsc_channel_renew);
		return nsecs_to_jiffies(LINGER_NS - stopped_ns) + 1;
	}
	visit_sockets(outbox, memsc_channel_unbind);
	if (!atomic_read(&outbox->nr_sockets))
		memsc_outbox_free_buffers(outbox);
	return 0;
}

/* The periodic review. It never waits for a socket or a sender, since either may be stuck. */
void memsc_policy_review(struct work_struct *work)
{
	struct memsc_sends *outbox =
		container_of(to_delayed_work(work), struct memsc_sends, review);
	bool unmapped = !READ_ONCE(outbox->mapping);
	unsigned long delay = REVIEW_JIFFIES;
	u64 now;

	mutex_lock(&outbox->lock);
	now = ktime_get_ns();
	if (outbox->running)
		review_running(outbox, now);
	if (!outbox->running)
		delay = review_stopped(outbox, now);
	if (rescue_dismissed(outbox))
		delay = min_not_zero(delay, REVIEW_JIFFIES);
	if (delay)
		memsc_outbox_review_in(outbox, delay);
	mutex_unlock(&outbox->lock);

	if (unmapped && !delay && !atomic_read(&outbox->nr_sockets))
		memsc_outbox_finish(outbox);
}
