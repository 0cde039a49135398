// SPDX-License-Identifier: MIT
#include "counters.h"

/* A thread that finds none of this many counters free goes uncounted. */
#define PROBES 32
#define NO_COUNTER MEMSC_REMOTE_COUNTERS

/* The thread's counter for each service, as of a process and one of its mirrors. */
static __thread struct {
	int pid;
	unsigned int epoch, index;
} claims[MAX_SERVICES];

static bool has_ended(unsigned long thread)
{
	return !thread || memsc_trap(__NR_tgkill, thread >> 32, (int)thread, 0) == -ESRCH;
}

/* After an exec or a restart, the thread finds its own again. */
static unsigned int claim(struct memsc_remote_counter *counters, unsigned long thread)
{
	for (int taking = 0; taking < 2; taking++) {
		for (unsigned int probe = 0; probe < PROBES; probe++) {
			unsigned int index = (thread + probe) % MEMSC_REMOTE_COUNTERS;
			unsigned long owner = read_once(counters[index].thread);

			if (owner == thread)
				return index;
			if (!taking || !has_ended(owner) ||
			    !__atomic_compare_exchange_n(&counters[index].thread, &owner, thread,
							 false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
				continue;
			counters[index].calls = counters[index].ticks = counters[index].trips = 0;
			return index;
		}
	}
	return NO_COUNTER;
}

struct memsc_remote_counter *counters_own(int service)
{
	const struct process *process = this_process();
	const struct remote_session *session = &process->sessions[service];
	typeof(*claims) *own = &claims[service];

	if (memsc_unlikely(own->pid != process->pid || own->epoch != session->epoch)) {
		own->pid = process->pid;
		own->epoch = session->epoch;
		own->index = claim(session->counters,
				   (unsigned long)process->pid << 32 | memsc_trap(__NR_gettid));
	}
	return own->index == NO_COUNTER ? NULL : &session->counters[own->index];
}

bool counters_know(const struct remote_session *session, int pid)
{
	for (unsigned int index = 0; pid > 0 && index < MEMSC_REMOTE_COUNTERS; index++)
		if (read_once(session->counters[index].thread) >> 32 == (unsigned long)pid)
			return true;
	return false;
}
