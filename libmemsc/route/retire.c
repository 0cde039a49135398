// SPDX-License-Identifier: MIT
#include "retire.h"

#include <linux/limits.h>

#include "policy.h"
#include "rings.h"
#include "text.h"
#include "usermem.h"

#define SMALLEST_PAGE 4096

/* False if there can be no workers, or the router may make no call. */
static bool enter_gate(struct memsc_thread *thread, unsigned long *mask)
{
	bool has_ring = memsc_client_alive(&thread->ring);

	return memsc_device_is_open() &&
	       memsc_gate_mask(has_ring ? memsc_gate_enter_with_ring() : memsc_gate_enter(), mask);
}

static void ask_module(struct memsc_thread *thread, unsigned int command)
{
	unsigned long mask;

	if (!enter_gate(thread, &mask))
		return;
	memsc_device_ioctl(command, 0);
	memsc_gate_leave_masked(mask);
}

long memsc_trap_without_workers(struct memsc_thread *thread, long nr, const long args[6])
{
	unsigned long mask;
	/* Signals stay blocked, since a handler that ran in between would bring the workers back. */
	bool inside = enter_gate(thread, &mask);
	long result;

	if (inside)
		memsc_retire_workers();
	result = memsc_trap_array(nr, args);
	if (inside)
		memsc_gate_leave_masked(mask);
	return result;
}

void memsc_retire_for_clone(struct memsc_thread *thread)
{
	if (__atomic_load_n(&memsc_may_have_workers, __ATOMIC_RELAXED))
		ask_module(thread, MEMSC_IOC_MAKE_ROOM);
}

static bool names(const char *rest_of_path, const char *name)
{
	const char *end = memsc_after(rest_of_path, name);

	return end && (!*end || (*end == '/' && !end[1]));
}

/* Whether a program's path ends in /attr/current, self/task or /proc/PID/task. */
static bool leads_to_threads(const char *path)
{
	const char *end = path;

	for (; end == path || end[-1]; end++) {
		unsigned long offset = (unsigned long)end % SMALLEST_PAGE;

		if (end - path == PATH_MAX ||
		    ((end == path || !offset) && !memsc_readable(end - offset)))
			return false;
	}
	for (const char *at = path; at < end; at++)
		if (names(at, "/attr/current") || names(at, "self/task") ||
		    (names(at, "/task") && memsc_after(path, "/proc/")))
			return true;
	return false;
}

/*
 * SELinux refuses a new context to a process with threads, and a program that lists its threads
 * may wait for each to answer a signal. Both begin with an open in procfs. The back-off keeps
 * workers away from the calls that follow it.
 */
void memsc_retire_for_open(struct memsc_thread *thread, const char *path)
{
	if (!thread->ring.entries || thread->suspended || !leads_to_threads(path))
		return;
	thread->next_backoff = 0;
	memsc_policy_back_off(thread, MEMSC_BOUNCE_FILE);
	ask_module(thread, MEMSC_IOC_RETIRE);
}
