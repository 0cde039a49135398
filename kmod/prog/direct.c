// SPDX-License-Identifier: GPL-2.0
#include "direct.h"

#include <linux/file.h>

#include "core/cores.h"
#include "instance.h"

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

static bool any_is_ready(const struct memsc_pass *pass, poll_table *table)
{
	for (unsigned int i = 0; i < pass->nr_waits; i++)
		if (is_ready(&pass->waits[i], table))
			return true;
	return false;
}

/* Until one of the files is ready, or a signal comes. Returns 0 or -errno. */
static noinline int await_files(const struct memsc_pass *pass)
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
long memsc_direct_run(struct memsc_instance *instance)
{
	struct memsc_pass *pass = &instance->pass;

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
