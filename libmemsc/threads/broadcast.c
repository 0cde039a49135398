// SPDX-License-Identifier: MIT
#include "broadcast.h"

#include <string.h>

#include "binding.h"
#include "carrier.h"
#include "critical.h"

/* The broadcast that is going on. Kernel threads take their turns one after the other. */
static struct {
	void (*function)(void *argument);
	void *argument;
	unsigned int number;
	unsigned int turn; /* a kernel thread's id, or 0 */
} current;

static void take_turn(int signal)
{
	struct memsc_fiber *self = this_host()->fiber;
	bool critical = self->critical;
	int saved_errno = errno;

	if (load(current.turn) != (unsigned int)self->carrier->tid)
		return;
	/* So that the function's calls go straight to the kernel. */
	self->critical = true;
	current.function(current.argument);
	self->critical = critical;
	errno = saved_errno;
	write_once(self->carrier->broadcasts, current.number);
	store_release(current.turn, 0);
	wake_sleeper(&current.turn);
}

static bool is_due(const struct carrier *carrier)
{
	return carrier && read_once(carrier->broadcasts) != current.number;
}

/*
 * Under the carriers' lock. The monitor goes first: the carriers that it starts
 * afterwards need no turn.
 */
static struct carrier *next_due(void)
{
	if (is_due(memsc_scheduler.monitor))
		return memsc_scheduler.monitor;
	for_each_carrier(carrier) {
		if (is_due(carrier)) {
			/* At the end, so that the next search does not pass it again. */
			memsc_list_remove(&memsc_scheduler.carriers, &carrier->link);
			memsc_list_append(&memsc_scheduler.carriers, &carrier->link);
			return carrier;
		}
	}
	return NULL;
}

/* False once every other kernel thread has had its turn. */
static bool signal_next(void)
{
	struct carrier *carrier;
	unsigned int tid = 0;
	long error = 0;

	mutex_lock(&memsc_scheduler.carriers_lock);
	carrier = next_due();
	if (carrier) {
		tid = carrier->tid;
		exchange(current.turn, tid);
		error = memsc_trap(__NR_tkill, tid, HOST_BROADCAST_SIGNAL);
	}
	mutex_unlock(&memsc_scheduler.carriers_lock);
	/* Too many signals are queued. */
	if (error)
		back_off();
	while (tid && !error && load(current.turn))
		sleep_on(&current.turn, tid, MEMSC_NEVER);
	return tid;
}

bool memsc_broadcast(void (*function)(void *), void *argument)
{
	struct sigaction action = { .sa_handler = take_turn, .sa_flags = SA_RESTART };
	struct memsc_fiber *self;

	if (!current_fiber())
		return false;
	memset(&action.sa_mask, -1, sizeof(action.sa_mask));
	host_sigaction(HOST_BROADCAST_SIGNAL, &action, NULL);
	self = memsc_enter_scheduler();
	if (!self)
		return false;

	/* What this thread has done to its capabilities, it may believe of the whole process. */
	if (read_once(self->own_context))
		memsc_bind_all(self);
	current.function = function;
	current.argument = argument;
	current.number = self->carrier->broadcasts + 1;
	write_once(self->carrier->broadcasts, current.number);
	while (signal_next())
		;
	function(argument);
	memsc_leave_scheduler(self);
	return true;
}
