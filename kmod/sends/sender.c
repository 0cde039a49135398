// SPDX-License-Identifier: GPL-2.0
#include "sender.h"

#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>
#include <linux/sched/task.h>

#include "channel.h"
#include "core/work.h"
#include "tcp.h"

/* A pass is one outbox's turn. It looks this many times for a ready channel. */
#define PASS_LOOKS 16
/* The longest pass: where transmits are slow, a review could take a long one for starvation. */
#define PASS_NS (500 * NSEC_PER_USEC)
/* A backlog of this many channels for each core takes about 2 ms. */
#define SHORT_BACKLOG 256
#define SHORTEST_BACKLOG 4
/* Longer than a fair scheduler, or a hypervisor, keeps a task waiting. */
#define STARVED_JIFFIES (HZ / 2)

struct sender {
	spinlock_t lock; /* guards this group */
	struct task_struct *task;
	struct list_head assignments;
	unsigned int nr_assignments;
	bool starved; /* the task has not run since an outbox waited for it in vain */
	unsigned long starved_at;

	struct mutex moving; /* held to change the task's affinity */
	bool displaced;

	/* Only the task writes these. */
	const struct memsc_assignment *serving;
	u64 passed_at; /* 0 if it has had nothing to do since */
	unsigned long switches;
	u64 lost_ns; /* time that other tasks had the core while there were outboxes */
};

static DEFINE_PER_CPU(struct sender, senders);

void __init memsc_senders_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct sender *sender = per_cpu_ptr(&senders, cpu);

		spin_lock_init(&sender->lock);
		mutex_init(&sender->moving);
		INIT_LIST_HEAD(&sender->assignments);
	}
}

/* Sets the core's scanner, or NULL before that stops. Its outboxes notice at their next review. */
void memsc_sender_set_task(int cpu, struct task_struct *task)
{
	struct sender *sender = per_cpu_ptr(&senders, cpu);

	mutex_lock(&sender->moving);
	spin_lock(&sender->lock);
	WRITE_ONCE(sender->task, task);
	WRITE_ONCE(sender->starved, false);
	spin_unlock(&sender->lock);
	mutex_unlock(&sender->moving);
}

/* Whether the core has a sender that can be expected to run: at once, or if @patient, soon. */
bool memsc_sender_exists(int cpu, bool patient)
{
	struct sender *sender = per_cpu_ptr(&senders, cpu);

	if (!READ_ONCE(sender->task))
		return false;
	return !READ_ONCE(sender->starved) ||
	       (patient && time_before(jiffies, READ_ONCE(sender->starved_at) + STARVED_JIFFIES));
}

bool memsc_sender_is_serving(int cpu)
{
	return READ_ONCE(per_cpu(senders, cpu).nr_assignments);
}

/* False if the core has no sender. The caller holds the outbox's lock. */
bool memsc_sender_assign(struct memsc_assignment *assignment, int cpu)
{
	struct sender *sender = per_cpu_ptr(&senders, cpu);

	spin_lock(&sender->lock);
	if (sender->task) {
		assignment->active = true;
		assignment->cpu = cpu;
		list_add_tail(&assignment->node, &sender->assignments);
		WRITE_ONCE(sender->nr_assignments, sender->nr_assignments + 1);
		wake_up_process(sender->task);
	}
	spin_unlock(&sender->lock);
	return assignment->active;
}

/* Takes the outbox from its sender, which may still finish a pass that it has begun. */
void memsc_sender_dismiss(struct memsc_assignment *assignment)
{
	struct sender *sender = per_cpu_ptr(&senders, assignment->cpu);

	spin_lock(&sender->lock);
	list_del(&assignment->node);
	WRITE_ONCE(sender->nr_assignments, sender->nr_assignments - 1);
	assignment->active = false;
	spin_unlock(&sender->lock);
}

bool memsc_sender_is_in_pass(const struct memsc_assignment *assignment)
{
	return READ_ONCE(per_cpu(senders, assignment->cpu).serving) == assignment;
}

/*
 * Marks a sender that does not get its core, as beside a real-time task. It may have been preempted
 * with a socket locked, so it is moved to the ordinary CPUs to finish its pass.
 */
void memsc_sender_rescue(int cpu)
{
	struct sender *sender = per_cpu_ptr(&senders, cpu);
	cpumask_var_t others;

	spin_lock(&sender->lock);
	if (!READ_ONCE(sender->starved))
		WRITE_ONCE(sender->starved_at, jiffies);
	WRITE_ONCE(sender->starved, sender->task);
	if (sender->task)
		wake_up_process(sender->task);
	spin_unlock(&sender->lock);

	if (!READ_ONCE(sender->serving) || !alloc_cpumask_var(&others, GFP_KERNEL))
		return;
	if (mutex_trylock(&sender->moving)) {
		if (!cpumask_andnot(others, housekeeping_cpumask(HK_TYPE_DOMAIN), cpumask_of(cpu)))
			cpumask_andnot(others, cpu_active_mask, cpumask_of(cpu));
		if (sender->task && !sender->displaced) {
			WRITE_ONCE(sender->displaced, true);
			set_cpus_allowed_ptr(sender->task, others);
		}
		mutex_unlock(&sender->moving);
	}
	free_cpumask_var(others);
}

/* Returns a rescued sender to its core. That may take long, so no socket may be locked. */
static void go_home(struct sender *sender, int cpu)
{
	mutex_lock(&sender->moving);
	WRITE_ONCE(sender->displaced, false);
	mutex_unlock(&sender->moving);
	set_cpus_allowed_ptr(current, cpumask_of(cpu));
}

/* Whether the scanner must stay awake. It asks before each sleep, with its state already set. */
bool memsc_sender_has_outboxes(int cpu)
{
	struct sender *sender = per_cpu_ptr(&senders, cpu);

	if (memsc_sender_is_serving(cpu) || READ_ONCE(sender->displaced) ||
	    READ_ONCE(sender->starved))
		return true;
	if (memsc_is_traced() && sender->passed_at)
		__memsc_work_leave();
	sender->passed_at = 0;
	return false;
}

/* Clears the ready bit of the next channel, round robin. Returns its index, or -1. */
static int take_ready(struct memsc_assignment *assignment)
{
	struct memsc_sends *outbox = assignment->outbox;
	unsigned int size = READ_ONCE(outbox->nr_channels);
	unsigned long *ready = memsc_outbox_ready(outbox);
	unsigned int index = find_next_bit_wrap(ready, size, READ_ONCE(assignment->cursor));

	/* Fully ordered, so the flush sees the bytes of any send that found the bit still set. */
	if (index >= size || !test_and_clear_bit(index, ready))
		return -1;
	WRITE_ONCE(assignment->cursor, index + 1);
	return index;
}

#define add_effort(assignment, field, amount) \
	WRITE_ONCE((assignment)->effort.field, READ_ONCE((assignment)->effort.field) + (amount))

static void note_origin(struct memsc_assignment *assignment, int cpu, unsigned int sends)
{
	WRITE_ONCE(assignment->last_origin, cpu);
	if (cpu == READ_ONCE(assignment->outbox->watched_cpu))
		add_effort(assignment, watched_sends, sends);
}

/* Transmits a channel, or marks it ready again if its socket is in use. Returns its sends. */
static unsigned int transmit(struct memsc_assignment *assignment, unsigned int index)
{
	struct memsc_sends *outbox = assignment->outbox;
	struct memsc_socket *socket = memsc_socket_find(outbox, index);
	unsigned int sends = 0;

	if (!socket)
		return 0;
	if (memsc_tcp_trylock(socket->sk)) {
		WRITE_ONCE(socket->transmitting, true);
		if (socket->outbox == outbox) {
			memsc_work_transmit(socket->holder.task);
			sends = memsc_channel_transmit(socket);
		}
		if (sends)
			note_origin(assignment, task_cpu(socket->holder.task), sends);
		WRITE_ONCE(socket->transmitting, false);
		release_sock(socket->sk);
		memsc_work_poll(outbox->tgid, sends);
	} else {
		set_bit(index, memsc_outbox_ready(outbox));
	}
	memsc_socket_put(socket);
	return sends;
}

/*
 * Sets @behind, which tells the process to send directly. A server answers in bursts, and the
 * senders work a burst off while it reads the next requests, so up to half of its sockets may wait.
 * The limit is lower if the server has time to spare, or shares the sender with others.
 */
static void publish_backlog(struct sender *sender, struct memsc_sends *outbox)
{
	unsigned int backlog =
		bitmap_weight(memsc_outbox_ready(outbox), READ_ONCE(outbox->nr_channels));
	unsigned int sharers = max(READ_ONCE(sender->nr_assignments), 1U);
	unsigned int most = atomic_read(&outbox->nr_sockets) / 2;
	u32 behind;

	if (sharers > 1 || !READ_ONCE(outbox->saturated))
		most = min(most, SHORT_BACKLOG * READ_ONCE(outbox->nr_senders) / sharers);
	behind = backlog > SHORTEST_BACKLOG && backlog > most;
	if (READ_ONCE(outbox->shared->behind) != behind)
		WRITE_ONCE(outbox->shared->behind, behind);
}

static bool serve(struct sender *sender, struct memsc_assignment *assignment)
{
	unsigned int sends = 0, transmits = 0;
	u64 began = 0;
	s64 spent = 0;

	for (int look = 0; look < PASS_LOOKS && spent < PASS_NS && !need_resched(); look++) {
		int index = take_ready(assignment);
		unsigned int made;

		if (index < 0) {
			if (began)
				break;
			cpu_relax();
			continue;
		}
		began = began ?: local_clock();
		made = transmit(assignment, index);
		sends += made;
		transmits += !!made;
		if (look % 4 == 3)
			publish_backlog(sender, assignment->outbox);
		spent = local_clock() - began;
	}
	if (began || READ_ONCE(assignment->outbox->shared->behind))
		publish_backlog(sender, assignment->outbox);
	if (!transmits)
		return false;
	add_effort(assignment, sends, sends);
	add_effort(assignment, transmits, transmits);
	add_effort(assignment, transmit_ns, max_t(s64, spent, 0));
	return true;
}

/* Charges the time since the last call to the outbox, or to @lost_ns if another task has run. */
static void account(struct sender *sender, struct memsc_assignment *assignment)
{
	unsigned long switches = current->nvcsw + current->nivcsw;
	u64 now = local_clock();
	u64 elapsed = sender->passed_at ? max_t(s64, now - sender->passed_at, 0) : 0;

	if (switches == sender->switches)
		add_effort(assignment, run_ns, elapsed);
	else
		WRITE_ONCE(sender->lost_ns, sender->lost_ns + elapsed);
	add_effort(assignment, passes, 1);
	sender->passed_at = now;
	sender->switches = switches;
}

u64 memsc_sender_lost_ns(int cpu)
{
	return READ_ONCE(per_cpu(senders, cpu).lost_ns);
}

/* Gives the next outbox its turn. True if it had bytes. */
bool memsc_sender_pass(int cpu)
{
	struct sender *sender = per_cpu_ptr(&senders, cpu);
	struct memsc_assignment *assignment;
	bool busy;

	if (unlikely(READ_ONCE(sender->displaced)))
		go_home(sender, cpu);
	if (unlikely(READ_ONCE(sender->starved)))
		WRITE_ONCE(sender->starved, false);
	if (!memsc_sender_is_serving(cpu))
		return false;

	spin_lock(&sender->lock);
	assignment = list_first_entry_or_null(&sender->assignments, struct memsc_assignment, node);
	if (assignment) {
		list_rotate_left(&sender->assignments);
		memsc_outbox_get(assignment->outbox);
		WRITE_ONCE(sender->serving, assignment);
	}
	spin_unlock(&sender->lock);
	if (!assignment)
		return false;

	memsc_work_poll(assignment->outbox->tgid, 0);
	account(sender, assignment);
	busy = serve(sender, assignment);
	account(sender, assignment);
	WRITE_ONCE(sender->serving, NULL);
	memsc_outbox_put(assignment->outbox);
	return busy;
}
