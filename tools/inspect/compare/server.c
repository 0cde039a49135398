// SPDX-License-Identifier: MIT
#include "server.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "cli.h"
#include "clock.h"
#include "counts.h"
#include "doctor/standing.h"
#include "figure.h"
#include "listening.h"
#include "reaper.h"
#include "sample.h"
#include "textio.h"
#include "tree.h"

#define POLL_NS 10000000
/* A server that never goes idle gets its load after this many polls. */
#define SETTLING_POLLS 100
/* The share of a core below which a server seems to have no load. */
#define IDLE_LOAD 0.05

struct session {
	const struct server_plan *plan;
	struct reaper server;
	sigset_t signals, mask;
	int interruption;
};

/* Sleeps until a child ends, for @most nanoseconds at most. Returns whether to go on. */
static bool doze(struct session *session, __u64 most)
{
	const struct timespec limit = { (time_t)(most / MEMSC_SECOND),
					(long)(most % MEMSC_SECOND) };
	int number = sigtimedwait(&session->signals, NULL, &limit);

	if (number > 0 && number != SIGCHLD)
		session->interruption = number;
	return !session->interruption && !reaper_has_ended(&session->server);
}

static bool listens(const struct session *session)
{
	struct tree tree = tree_of(session->server.pid);
	bool found = false;

	/* The root is the reaper. */
	for (size_t i = 1; i < tree.count && !found; i++)
		found = is_listening(tree.members[i].pid);
	free(tree.members);
	return found;
}

static bool says_ready(struct session *session, __u64 deadline)
{
	struct reaper probe = reaper_start(&session->plan->ready, &session->mask, false, 0);
	struct ending ending;
	bool ended;

	while (!(ended = reaper_has_ended(&probe)) && memsc_now() < deadline &&
	       doze(session, POLL_NS))
		;
	ending = reaper_finish(&probe, 0);
	free(ending.errors);
	return ended && !ending.status;
}

static bool await_start(struct session *session)
{
	__u64 deadline = memsc_now() + session->plan->timeout * MEMSC_SECOND;

	while (memsc_now() < deadline && doze(session, POLL_NS))
		if (session->plan->ready.arguments ? says_ready(session, deadline) :
						     listens(session))
			return true;
	return false;
}

/* The time of the module's senders is not in that of the processes. */
static double cpu_so_far(const struct session *session)
{
	struct tree tree = tree_of(session->server.pid);
	struct snapshot sample = sample_take(0);
	double seconds = tree_cpu(&tree);

	for (size_t i = 0; i < tree.count; i++) {
		const struct memsc_stat *counts = sample_find(&sample, tree.members[i].pid);

		seconds += counts ? counts->sender_ns / 1e9 : 0;
	}
	free(sample.processes);
	free(tree.members);
	return seconds;
}

/* After its first listen(), a server may open more sockets and start its workers. */
static bool await_idleness(struct session *session)
{
	double before = -1, now;

	for (int polls = 0; polls < SETTLING_POLLS && (now = cpu_so_far(session)) != before;
	     polls++) {
		before = now;
		if (!doze(session, POLL_NS))
			return false;
	}
	return true;
}

/* Null if one of the processes that listen is on memsc, or none is known not to be. */
static const char *why_unserved(const struct session *session)
{
	struct tree tree = tree_of(session->server.pid);
	const char *reason = NULL;

	for (size_t i = 1; i < tree.count; i++) {
		struct subject subject = subject_of(tree.members[i].pid);
		struct standing standing;

		if (!is_listening(subject.pid))
			continue;
		standing = standing_of(&subject);
		if (standing.kind == STANDING_SERVED) {
			reason = NULL;
			break;
		}
		if (standing.kind == STANDING_UNSERVED)
			reason = format("cannot be served: %s\nmemsc: %s", printable(standing.text),
					standing.fix);
	}
	free(tree.members);
	return reason;
}

/* Some loads try for ever to reach a wrong address. @cpu is the server's time before the load. */
static void await_load(struct session *session, struct reaper *load, double cpu)
{
	int timeout = session->plan->timeout;
	__u64 period = timeout * MEMSC_SECOND, start = memsc_now();
	bool checked = false;

	while (!reaper_has_ended(load) && doze(session, period)) {
		if (checked || memsc_now() - start < period)
			continue;
		checked = true;
		if (cpu_so_far(session) - cpu < IDLE_LOAD * timeout)
			warnx("the load has run for %d s, and the server is nearly idle; does it reach the server?",
			      timeout);
	}
}

/* Returns null, or the server's failure. */
static const char *apply_load(struct session *session, struct ending *ending)
{
	const struct server_plan *plan = session->plan;
	static struct memsc_stats earlier;
	double cpu = cpu_so_far(session);
	bool listened = listens(session);
	struct reaper load;

	if (plan->counts)
		earlier = *plan->counts;
	load = reaper_start(&plan->load, &session->mask, false, plan->timeout);
	await_load(session, &load, cpu);
	cpu = cpu_so_far(session) - cpu;
	if (plan->counts) {
		*plan->load_counts = *plan->counts;
		counts_subtract(plan->load_counts, &earlier);
	}
	*ending = reaper_finish(&load, FIGURE_BYTES);
	/* The time of a process is lost if nobody waits for it. */
	ending->cpu = cpu > 0 ? cpu : 0;
	if (!listened || listens(session))
		return NULL;
	/* If it is dying, its status says more. */
	for (int polls = 0; polls < SETTLING_POLLS && doze(session, POLL_NS); polls++)
		;
	return "stopped listening under the load";
}

struct server_run server_run(const struct server_plan *plan)
{
	struct session session = { .plan = plan };
	struct server_run run = { .load.errors = "" };
	const char *stage = plan->ready.arguments ? "before it was ready" : "before it listened";
	bool died;

	child_block_signals(&session.signals, &session.mask);
	session.server = reaper_start(&plan->server, &session.mask, true, plan->timeout);
	if (!await_start(&session)) {
		run.failure =
			plan->ready.arguments ?
				format("was not ready within %d s; see --ready and --timeout",
				       plan->timeout) :
				format("did not listen within %d s; see --ready and --timeout",
				       plan->timeout);
	} else {
		stage = "before the load";
		if (await_idleness(&session)) {
			run.failure = plan->must_be_served ? why_unserved(&session) : NULL;
			run.unserved = run.failure;
			stage = "under the load";
			run.failure = run.failure ?: apply_load(&session, &run.load);
		}
	}
	died = reaper_has_ended(&session.server);
	run.server = reaper_finish(&session.server, CHILD_LOG_END);
	if (died)
		run.failure = format("%s %s",
				     run.server.status ? ending_text(&run.server) :
							 "ended, with all its processes,",
				     stage);
	run.interruption = session.interruption;
	sigprocmask(SIG_SETMASK, &session.mask, NULL);
	return run;
}
