// SPDX-License-Identifier: GPL-2.0
#include "run.h"

#include <linux/file.h>

#include "core/cores.h"
#include "packets.h"
#include "pass.h"
#include "pool/dispatch.h"
#include "stream/programs.h"

/* A pass that is stopped from the start, so that only memsc_pass_begin() does anything. */
void memsc_pass_ask_terms(struct memsc_instance *instance)
{
	instance->pass.error = -EPERM;
	memsc_pass_call_program(instance);
}

/* Why no pass may begin now, or 0. A filter judges it as the ioctl that would do the same. */
enum memsc_bounce memsc_pass_check(struct memsc_worker *worker, struct memsc_kring *ring, int fd)
{
	const struct memsc_entry as_ioctl = { .nr = __NR_ioctl, .args = { fd, MEMSC_IOC_RUN } };
	enum memsc_bounce reason;

	if (memsc_programs_off() || !READ_ONCE(memsc_enabled))
		return MEMSC_BOUNCE_DISABLED;
	if (!worker)
		return memsc_context_barred(current);
	reason = memsc_call_check_rights(worker, ring, &as_ioctl, MEMSC_T_ALLOWED);
	return reason ?: memsc_worker_may_block(worker) ? 0 : MEMSC_BOUNCE_NO_WORKER;
}

/* Returns 0, or the error with which the pass was stopped. */
int memsc_pass_make(struct memsc_instance *instance, struct memsc_worker *worker,
		    struct memsc_kring *ring)
{
	struct memsc_kpass *pass = &instance->pass;

	pass->worker = worker;
	pass->ring = ring;
	pass->error = 0;
	pass->calls = 0;
	/* The count lags by up to a tick, which must not be put down to this pass. */
	pass->runtime_limit = READ_ONCE(current->se.sum_exec_runtime) + TICK_NSEC +
			      (u64)instance->terms.cpu_ms * NSEC_PER_MSEC;
	pass->restarts = false;
	pass->nr_waits = 0;
	instance->started = true;
	memsc_pass_call_program(instance);
	memsc_packets_free_all(&pass->packets);
	return pass->error;
}

/* As for poll(), a descriptor that is not open is ready. */
static bool is_ready(const struct pollfd *asked, poll_table *table)
{
	struct file *file = fget(asked->fd);
	bool ready;

	if (!file)
		return true;
	table->_key = demangle_poll(asked->events) | EPOLLERR | EPOLLHUP;
	ready = vfs_poll(file, table) & table->_key;
	fput(file);
	return ready;
}

static bool any_is_ready(const struct memsc_kpass *pass, poll_table *table)
{
	for (unsigned int i = 0; i < pass->nr_waits; i++)
		if (is_ready(&pass->waits[i], table))
			return true;
	return false;
}

/* Until one of the files is ready, or a signal comes. Returns 0 or -errno. */
static noinline int await_files(const struct memsc_kpass *pass)
{
	struct poll_wqueues queues;

	poll_initwait(&queues);
	while (!any_is_ready(pass, &queues.pt) && !queues.error && !signal_pending(current)) {
		queues.pt._qproc = NULL;
		set_current_state(TASK_INTERRUPTIBLE);
		if (!READ_ONCE(queues.triggered))
			schedule();
		__set_current_state(TASK_RUNNING);
		/* Pairs with the barrier in pollwake(): a later event sets it again. */
		smp_store_mb(queues.triggered, 0);
	}
	poll_freewait(&queues);
	return queues.error;
}

/* What MEMSC_IOC_RUN returns. A stop or a tracer restarts the ioctl, which makes the next pass. */
long memsc_run_here(struct memsc_instance *instance)
{
	struct memsc_kpass *pass = &instance->pass;

	for (;;) {
		long result = memsc_pass_check(NULL, NULL, -1);

		if (!result)
			result = memsc_pass_make(instance, NULL, NULL);
		if (result || !pass->restarts)
			return result;
		if (pass->nr_waits)
			result = await_files(pass);
		if (result)
			return result;
		if (signal_pending(current))
			return -ERESTARTNOHAND;
		memsc_cores_quiesce();
		cond_resched();
	}
}
