// SPDX-License-Identifier: GPL-2.0
#include "charge.h"

#include <linux/pid_namespace.h>
#include <linux/sched/clock.h>
#include <trace/events/sched.h>
#include <trace/events/signal.h>
#include <trace/events/syscalls.h>

#include "compat/symbols.h"
#include "core/trace.h"
#include "events.h"
#include "pool/worker.h"

/* The row of @task's @work or, unless @label is 0, that of the thread in its process with that id. */
static struct memsc_row *row_of(struct memsc_kmeter *meter, struct task_struct *task, pid_t label,
				enum memsc_work work, unsigned int nr)
{
	bool polls = work == MEMSC_WORK_WORKER_POLLING || work == MEMSC_WORK_SENDER_POLLING;
	u32 tid = polls ? 0 : label ?: task_pid_nr_ns(task, task_active_pid_ns(task));
	u64 pid = task_tgid_nr_ns(task, meter->namespace);
	struct memsc_hash_entry *entry =
		memsc_hash_get(&meter->table, (struct memsc_hash_key){ pid << 32 | tid, work, nr });

	if (!entry)
		return meter->overflow;
	if (!polls && !label)
		memcpy(entry->row.name, task->comm, TASK_COMM_LEN);
	return &entry->row;
}

/* For a task that does no other thread's work. */
static struct memsc_row *default_row(struct memsc_kmeter *meter,
				     const struct memsc_task_state *state)
{
	enum memsc_work work = READ_ONCE(state->is_carrier) ? MEMSC_WORK_SCHEDULER : MEMSC_WORK_OWN;

	if (memsc_task_is_worker(current))
		work = MEMSC_WORK_WORKER_POLLING;
	return READ_ONCE(state->label) ?: row_of(meter, current, 0, work, 0);
}

/* NULL if the task has none and @create is false, or there is no room. */
static struct memsc_task_state *state_of(struct memsc_kmeter *meter, struct task_struct *task,
					 bool create)
{
	struct memsc_hash_key key = { (unsigned long)task, MEMSC_KIND_TASK };
	struct memsc_hash_entry *entry =
		create ? memsc_hash_get(&meter->table, key) : memsc_hash_find(&meter->table, key);

	if (!entry)
		return NULL;
	if (READ_ONCE(entry->task.exec_id) != READ_ONCE(task->self_exec_id)) {
		WRITE_ONCE(entry->task.exec_id, READ_ONCE(task->self_exec_id));
		WRITE_ONCE(entry->task.work, NULL);
		WRITE_ONCE(entry->task.label, NULL);
		WRITE_ONCE(entry->task.is_carrier, false);
	}
	return &entry->task;
}

/*
 * Ends this CPU's stretch, in which the current task has finished @calls. Returns the task's state,
 * which one that is not followed gets only if it is @to_serve one that is. Interrupts are off.
 */
static struct memsc_task_state *charge(struct memsc_kmeter *meter, unsigned int calls,
				       bool to_serve)
{
	u64 now = local_clock(), since = __this_cpu_read(*meter->charged_at);
	u64 ns = since && now > since ? now - since : 0, counts[MEMSC_METER_COLUMNS] = {};
	bool follows = memsc_events_scan(&meter->table, current, counts);
	/* A kernel thread has no program to be followed, and is charged only for what it serves. */
	bool serves = current->flags & PF_KTHREAD;
	struct memsc_task_state *state = state_of(meter, current, follows || (serves && to_serve));
	struct memsc_row *row;

	__this_cpu_write(*meter->charged_at, now);
	if (!state) {
		if (follows)
			atomic64_add(ns, &meter->overflow->ns);
		return NULL;
	}
	row = follows || serves ? READ_ONCE(state->work) : NULL;
	if (row && calls)
		atomic64_add(calls, &row->calls);
	if (!row && follows)
		row = default_row(meter, state);
	if (row)
		atomic64_add(ns, &row->ns);
	for (int column = 0; column < MEMSC_METER_COLUMNS; column++) {
		if (row && counts[column] > state->charged[column])
			atomic64_add(counts[column] - state->charged[column], &row->events[column]);
		state->charged[column] = counts[column];
	}
	return state;
}

static void work_changes(void *data, struct task_struct *owner, pid_t label, unsigned int work,
			 unsigned int nr, unsigned int finished)
{
	struct memsc_kmeter *meter = data;
	struct memsc_task_state *state;
	unsigned long flags;
	bool followed;

	local_irq_save(flags);
	followed = owner && memsc_events_follow(&meter->table, owner);
	state = charge(meter, finished, followed);
	if (state)
		WRITE_ONCE(state->work, followed ? row_of(meter, owner, label, work, nr) : NULL);
	local_irq_restore(flags);
}

static void task_switches(void *meter, bool preempted, struct task_struct *previous,
			  struct task_struct *next, unsigned int previous_state)
{
	struct memsc_task_state *state = charge(meter, 0, false);

	/* A later task may get the same address. */
	if (state && (previous_state & TASK_DEAD))
		memset(state, 0, sizeof(*state));
}

static void charge_current(void *meter)
{
	unsigned long flags;

	local_irq_save(flags);
	charge(meter, 0, false);
	local_irq_restore(flags);
}

/*
 * A task loses its events as it exits or executes a privileged program, and no tracepoint comes just
 * before that on every kernel. So its stretch ends at each call and signal that may lead there.
 */
static void call_begins(void *meter, struct pt_regs *regs, long nr)
{
	if (nr == __NR_exit || nr == __NR_exit_group || nr == __NR_execve || nr == __NR_execveat)
		charge_current(meter);
}

static void signal_arrives(void *meter, int signal, struct kernel_siginfo *info,
			   struct k_sigaction *action)
{
	charge_current(meter);
}

static struct {
	const char *name;
	void *function;
	struct tracepoint *tracepoint;
} probes[] __ro_after_init = {
	{ "sched_switch", task_switches },
	{ "sys_enter", call_begins },
	{ "signal_deliver", signal_arrives },
};

static void remove_probes(struct memsc_kmeter *meter, size_t count)
{
	while (count--)
		tracepoint_probe_unregister(probes[count].tracepoint, probes[count].function,
					    meter);
	tracepoint_synchronize_unregister();
}

/* Brings the rows up to date with the tasks that are running. */
void memsc_charges_flush(struct memsc_kmeter *meter)
{
	if (READ_ONCE(meter->started))
		on_each_cpu(charge_current, meter, true);
}

/*
 * Notes a label, and returns whether the meter follows @carrier. A label from another thread may be
 * out of date, so it only names its thread, and stands in for the carrier's first.
 */
bool memsc_charges_label(struct memsc_kmeter *meter, struct task_struct *carrier,
			 const struct memsc_label *label)
{
	struct memsc_task_state *state;
	struct memsc_row *row = NULL;

	if (!memsc_events_follow(&meter->table, carrier))
		return false;
	if (label->tid)
		row = row_of(meter, carrier, label->tid, MEMSC_WORK_OWN, 0);
	if (row && row != meter->overflow)
		memcpy(row->name, label->name, TASK_COMM_LEN);
	state = state_of(meter, carrier, true);
	if (!state || (carrier != current && READ_ONCE(state->is_carrier)))
		return true;
	/* This row tells the reader that what the task has been charged so far is no thread's own. */
	if (!READ_ONCE(state->is_carrier))
		row_of(meter, carrier, 0, MEMSC_WORK_SCHEDULER, 0);
	WRITE_ONCE(state->is_carrier, true);
	WRITE_ONCE(state->label, row);
	return true;
}

/* Does nothing to a meter that has started. Calls for one meter must not overlap. */
int memsc_charges_start(struct memsc_kmeter *meter)
{
	size_t count = 0;
	int error = 0;

	if (meter->started)
		return 0;
	while (!error && count < ARRAY_SIZE(probes)) {
		error = tracepoint_probe_register(probes[count].tracepoint, probes[count].function,
						  meter);
		count += !error;
	}
	if (!error)
		error = register_trace_memsc_work(work_changes, meter);
	if (error) {
		remove_probes(meter, count);
		return error;
	}
	WRITE_ONCE(meter->started, true);
	/* Begins a stretch on each CPU. */
	memsc_charges_flush(meter);
	return 0;
}

/* Returns once no probe uses the meter. */
void memsc_charges_stop(struct memsc_kmeter *meter)
{
	if (!meter->started)
		return;
	unregister_trace_memsc_work(work_changes, meter);
	remove_probes(meter, ARRAY_SIZE(probes));
}

int __init memsc_charges_init(void)
{
	check_trace_callback_type_sched_switch(task_switches);
	check_trace_callback_type_sys_enter(call_begins);
	check_trace_callback_type_signal_deliver(signal_arrives);
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		probes[i].tracepoint = memsc_find_tracepoint(probes[i].name);
		if (!probes[i].tracepoint)
			return -ENOENT;
	}
	return 0;
}
