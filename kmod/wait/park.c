// SPDX-License-Identifier: GPL-2.0
#include "park.h"

#include <linux/file.h>

#include "compat/compat.h"
#include "pool/dispatch.h"
#include "stream/job.h"

/*
 * Some calls would block on a file that polls as ready, such as a datagram to a full peer that the
 * socket is not connected to. After this many such attempts in a row, the worker waits in the call.
 */
#define FUTILE_ATTEMPTS 3

static enum hrtimer_restart timeout_passes(struct hrtimer *timer)
{
	struct memsc_job *job = container_of(timer, struct memsc_job, park.timeout);

	WRITE_ONCE(job->park.timed_out, true);
	memsc_job_wake(job);
	return HRTIMER_NORESTART;
}

static void arm_timeout(struct memsc_park *park)
{
	struct socket *socket = sock_from_file(park->watch.file);
	long ticks;

	if (!socket)
		return;
	ticks = park->watch.events & EPOLLIN ? sock_rcvtimeo(socket->sk, false) :
					       sock_sndtimeo(socket->sk, false);
	/* That includes MAX_SCHEDULE_TIMEOUT, which stands for none. */
	if (ticks > KTIME_MAX / 2 / TICK_NSEC)
		return;
	park->has_timeout = true;
	compat_hrtimer_setup(&park->timeout, timeout_passes);
	hrtimer_start(&park->timeout, ktime_add_ns(ktime_get(), ticks * TICK_NSEC),
		      HRTIMER_MODE_ABS);
}

/* A full Unix socket whose peer has stopped reading polls as not ready, yet a send fails at once. */
static __poll_t unreported_events(struct memsc_park *park)
{
	struct socket *socket =
		park->watch.events & EPOLLOUT ? sock_from_file(park->watch.file) : NULL;

	return socket && (READ_ONCE(socket->sk->sk_shutdown) & SEND_SHUTDOWN) ? EPOLLERR : 0;
}

/* The events that the file has now. The first look also joins its queues. */
static __poll_t look(struct memsc_park *park)
{
	if (!park->armed)
		arm_timeout(park);
	park->armed = true;
	return memsc_watch_look(&park->watch, true) ?: unreported_events(park);
}

/* Takes hold of the call's file, if it could block on it. That outlasts a close, as in a trap. */
bool memsc_park_begin(struct memsc_job *job, const struct memsc_entry *call)
{
	__poll_t events;
	struct file *file = memsc_blocking_file(call, memsc_traits(call), &events);
	struct memsc_park *park = &job->park;

	if (!file)
		return false;
	memsc_watch_init(&park->watch, job, file, events);
	park->progress.done = 0;
	park->progress.connecting = false;
	park->begun = false;
	park->tried = false;
	park->armed = false;
	park->has_timeout = false;
	park->timed_out = false;
	return true;
}

static void park_end(struct memsc_park *park)
{
	memsc_watch_leave(&park->watch);
	if (park->has_timeout)
		hrtimer_cancel(&park->timeout);
	fput(park->watch.file);
	park->watch.file = NULL;
}

/* For a call that is to be made by its descriptor after all. */
static enum memsc_state hand_back(struct memsc_park *park, int fd, long *result)
{
	*result = -EBADF;
	return memsc_file_is_open_as(park->watch.file, fd) ? MEMSC_FREE : MEMSC_DONE;
}

static enum memsc_state give_up(struct memsc_park *park, enum memsc_state state, long value,
				long *result)
{
	*result = park->progress.done ?: value;
	return park->progress.done ? MEMSC_DONE : state;
}

/* As give_up(), but leaves no connection in the making. */
static enum memsc_state withdraw(struct memsc_job *job, const struct memsc_entry *call,
				 enum memsc_state state, long value, long *result)
{
	struct memsc_park *park = &job->park;

	if (job->pool)
		memsc_context_adopt(job->ring->owner);
	if (park->progress.connecting &&
	    memsc_attempt_abandon(park->watch.file, call, &park->progress, result))
		return MEMSC_DONE;
	return give_up(park, state, value, result);
}

/* Each attempt reads the call's structures afresh, and so counts as a new call. */
static enum memsc_bounce check_attempt(struct memsc_worker *worker, struct memsc_job *job,
				       const struct memsc_entry *call, bool block)
{
	enum memsc_bounce reason;

	if (!worker)
		return memsc_call_check_batched(call);
	reason = memsc_call_check_rights(worker, job->ring, call, memsc_traits(call));
	/* Even an attempt that does not block may wait for a pipe's lock. */
	if (!reason && !memsc_worker_may_block(worker) && block)
		reason = MEMSC_BOUNCE_NO_WORKER;
	return reason;
}

/* How a signal would end the call now. One that has yet to look at its file might not have waited. */
static enum memsc_canceled interruption(const struct memsc_park *park)
{
	if (!park->begun)
		return MEMSC_CANCELED_EARLY;
	return park->has_timeout ? MEMSC_CANCELED_INTERRUPTED : MEMSC_CANCELED_RESTARTABLE;
}

static enum memsc_state wait_and_try(struct memsc_worker *worker, struct memsc_job *job,
				     const struct memsc_entry *call, long *result)
{
	struct memsc_park *park = &job->park;
	struct memsc_progress *progress = &park->progress;
	enum memsc_blocking_test kind = MEMSC_TEST_POLL_FIRST;
	unsigned int futile = 0;

	/* What has begun cannot be handed back, whatever has become of the socket's options. */
	if (!progress->done)
		kind = memsc_blocking_test(park->watch.file, call, memsc_traits(call));
	if (kind == MEMSC_TEST_NONE)
		return hand_back(park, call->args[0], result);
	if (kind != MEMSC_TEST_TRY)
		park->tried = true;

	for (;;) {
		bool block = futile >= FUTILE_ATTEMPTS;
		size_t done = progress->done;
		enum memsc_bounce reason;

		if (worker && memsc_worker_has_chores())
			memsc_worker_do_chores(worker);
		if (memsc_job_stopped(job))
			return withdraw(job, call, MEMSC_CANCELED, interruption(park), result);
		park->begun = true;
		/* The thread that has entered a batch ring has the other calls to see to. */
		if (!worker && block)
			return withdraw(job, call, MEMSC_BOUNCED, MEMSC_BOUNCE_WOULD_BLOCK, result);
		if (park->tried) {
			__poll_t events = look(park);

			if (!events && READ_ONCE(park->timed_out))
				return give_up(park, MEMSC_DONE,
					       progress->connecting ? -EINPROGRESS : -EAGAIN,
					       result);
			if (!events && memsc_job_sleep(job))
				return MEMSC_POSTED;
			if (!events) {
				futile = 0;
				continue;
			}
			/* A trap that has moved some bytes leaves a socket's error for the next call. */
			if (done && (events & EPOLLERR) && sock_from_file(park->watch.file))
				return give_up(park, MEMSC_DONE, 0, result);
		}
		if (kind == MEMSC_TEST_POLL_ONLY)
			return hand_back(park, call->args[0], result);
		reason = check_attempt(worker, job, call, block);
		if (reason)
			return withdraw(job, call, MEMSC_BOUNCED, reason, result);
		/* The calls behind this one may be able to go on. */
		if (block)
			memsc_watch_leave(&park->watch);
		if (memsc_attempt(park->watch.file, call, progress, block, result))
			return MEMSC_DONE;
		futile = park->tried && progress->done == done ? futile + 1 : 0;
		park->tried = true;
	}
}

/*
 * Returns the state in which the step ends. Or MEMSC_POSTED: the job has gone to sleep, and is no
 * longer the caller's. Or MEMSC_FREE: nothing has been done, and the call is to be made as usual.
 * @worker is NULL on a batch ring.
 */
enum memsc_state memsc_park_run(struct memsc_worker *worker, struct memsc_job *job,
				const struct memsc_entry *call, long *result)
{
	enum memsc_state state = wait_and_try(worker, job, call, result);

	if (state != MEMSC_POSTED)
		park_end(&job->park);
	return state;
}
