// SPDX-License-Identifier: MIT
#include "polls.h"

#include "files.h"
#include "locals.h"
#include "session.h"
#include "waits.h"

#define FILE_EVENTS (POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM)
#define FAILURE_EVENTS (POLLERR | POLLHUP)
#define WORD_BITS 64

struct poll {
	struct pollfd *fds; /* the program's */
	unsigned int count;
	/* The same, with the descriptors of the other side set to -1. */
	struct pollfd *local, *remote;
	unsigned int local_count, remote_count; /* up to the last that is not */
	unsigned int epoch; /* of the remote ones */
};

static bool is_alive(struct poll *poll, struct remote_file file)
{
	if (file.epoch && file.epoch == poll->epoch)
		return true;
	if (!session_is_alive(file.service, file.epoch))
		return false;
	poll->epoch = file.epoch;
	return true;
}

/* Returns whether the answer for some descriptor is known already. */
static bool split(struct poll *poll)
{
	bool known = false;

	poll->local_count = poll->remote_count = poll->epoch = 0;
	for (unsigned int i = 0; i < poll->count; i++) {
		struct pollfd *given = &poll->fds[i];
		struct remote_file file = file_of(given->fd);

		poll->local[i] = poll->remote[i] = (struct pollfd){ -1, given->events, 0 };
		given->revents = 0;
		if (file.kind == FILE_LOCAL || file.kind == FILE_EPOLL) {
			poll->local[i].fd = given->fd;
			poll->local_count = i + 1;
		}
		if (file.kind == FILE_HIDDEN) {
			given->revents = POLLNVAL;
		} else if (file.service == network_service && file.kind && is_alive(poll, file)) {
			poll->remote[i].fd = file.remote;
			poll->remote_count = i + 1;
		} else if (file.kind == FILE_REMOTE) {
			given->revents = (given->events & FILE_EVENTS) |
					 (file_is_socket(file) ? FAILURE_EVENTS : 0);
		}
		known |= given->revents;
	}
	return known;
}

static void fail_remote(struct poll *poll)
{
	for (unsigned int i = 0; i < poll->remote_count; i++)
		poll->remote[i].revents = FILE_EVENTS | FAILURE_EVENTS;
}

static long poll_remote(struct poll *poll, int timeout)
{
	size_t size = poll->remote_count * sizeof(struct pollfd);
	struct pollfd *shared;
	struct remote_call call;
	long result = call_begin(&call, network_service, poll->epoch, timeout);

	if (result)
		return result == service_failure(network_service) ? (fail_remote(poll), 0) : result;
	shared = call_reserve(&call, size);
	copy_bytes(shared, poll->remote, size);
	if (timeout && poll->local_count) {
		call.local = poll->local;
		call.local_count = poll->local_count;
	}
	result = call_run(&call, __NR_poll, call_address(&call, shared), poll->remote_count,
			  timeout);
	for (unsigned int i = 0; result > 0 && i < poll->remote_count; i++)
		poll->remote[i].revents = read_once(shared[i].revents);
	call_end(&call);
	if (result < 0 && result != -EINTR)
		fail_remote(poll);
	return 0;
}

static long merge(struct poll *poll)
{
	long ready = 0;

	for (unsigned int i = 0; i < poll->count; i++) {
		struct pollfd *given = &poll->fds[i];

		if (i < poll->local_count)
			given->revents |= poll->local[i].revents;
		if (poll->remote[i].fd >= 0)
			given->revents |=
				poll->remote[i].revents & (given->events | FAILURE_EVENTS);
		ready += !!given->revents;
	}
	return ready;
}

static long attempt_once(struct poll *poll, int timeout)
{
	long ready;

	if (split(poll))
		timeout = 0;
	ready = poll->local_count ? memsc_trap(__NR_poll, poll->local, poll->local_count, 0) : 0;
	if (ready < 0 && ready != -EINTR)
		return ready;
	if (poll->remote_count)
		ready = poll_remote(poll, ready ? 0 : timeout);
	else if (!ready && timeout)
		wait_locally(poll->local, poll->local_count, timeout);
	return ready < 0 && ready != -EINTR ? ready : merge(poll);
}

/* A poll holds no files, so its answer may be about one that dup2() has closed meanwhile. */
static long attempt(void *context, int timeout)
{
	unsigned int seen;
	long ready;

	do {
		seen = locals_replacements();
		ready = attempt_once(context, timeout);
		timeout = 0;
	} while (ready > 0 && locals_replacements() != seen);
	return ready;
}

static long run(struct pollfd *fds, unsigned int count, const struct remote_wait *wait)
{
	size_t size = (2 * count + CALL_OWN_FDS) * sizeof(*fds);
	struct poll poll = { .fds = fds, .count = count, .remote = scratch_get(size) };
	long result;

	if (!poll.remote)
		return -ENOMEM;
	poll.local = poll.remote + count;
	result = wait_run(wait, attempt, &poll);
	scratch_put(poll.remote, size);
	return result;
}

long polls_poll(long nr, const long args[6])
{
	struct pollfd *fds = (struct pollfd *)args[0];
	struct timespec *timeout = (struct timespec *)args[2];
	unsigned int count = args[1], first = 0;
	struct remote_wait wait = { 0 };
	long result;

	if (is_bad(fds))
		return LOCAL;
	while (first < min(count, MAX_FILES) && file_of(fds[first].fd).kind == FILE_LOCAL)
		first++;
	if (first == min(count, MAX_FILES))
		return LOCAL;
	if (count > MAX_FILES)
		return -EINVAL;
	if (nr == __NR_poll) {
		wait_for_ms(&wait, args[2]);
		return run(fds, count, &wait);
	}
	result = wait_for(&wait, timeout) ?: wait_with_mask(&wait, args[3], args[4]);
	if (result)
		return result;
	result = run(fds, count, &wait);
	if (timeout && wait.deadline && wait.deadline != MEMSC_NEVER)
		*timeout = wait_time_left(&wait);
	return result;
}

/* For each of select()'s three sets: what it asks for, and what answers it. */
static const short asks[] = { POLLIN, POLLOUT, POLLPRI };
static const short answers[] = { POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI };

static short events_of(unsigned long *const sets[3], int fd)
{
	short events = 0;

	for (int set = 0; set < 3; set++)
		if (sets[set] && (sets[set][fd / WORD_BITS] >> fd % WORD_BITS & 1))
			events |= asks[set];
	return events;
}

static long store_sets(unsigned long *const sets[3], const struct pollfd *fds, unsigned int count)
{
	long ready = 0;

	for (unsigned int i = 0; i < count; i++)
		if (fds[i].revents & POLLNVAL)
			return -EBADF;
	for (const struct pollfd *at = fds; at < fds + count; at++) {
		for (int set = 0; set < 3; set++) {
			if (!(at->events & asks[set]))
				continue;
			if (at->revents & answers[set])
				ready++;
			else
				sets[set][at->fd / WORD_BITS] &= ~(1UL << at->fd % WORD_BITS);
		}
	}
	return ready;
}

/* Drops a descriptor that has only events that select() does not report, such as a hang-up. */
static bool drop_unanswered(struct pollfd *fds, unsigned int count)
{
	bool answered = false;

	for (struct pollfd *at = fds; at < fds + count; at++)
		for (int set = 0; set < 3; set++)
			answered |= (at->events & asks[set]) &&
				    (at->revents & (answers[set] | POLLNVAL));
	for (struct pollfd *at = fds; at < fds + count && !answered; at++)
		if (at->revents)
			at->fd = ~at->fd;
	return !answered;
}

static long run_select(unsigned long *const sets[3], int limit, const struct remote_wait *wait)
{
	struct pollfd *fds = scratch_get(limit * sizeof(*fds));
	unsigned int count = 0;
	long result;

	if (!fds)
		return -ENOMEM;
	for (int fd = 0; fd < limit; fd++) {
		fds[count] = (struct pollfd){ fd, events_of(sets, fd), 0 };
		count += !!fds[count].events;
	}
	do
		result = run(fds, count, wait);
	while (result > 0 && drop_unanswered(fds, count));
	for (unsigned int i = 0; i < count; i++)
		fds[i].fd = fds[i].fd < 0 ? ~fds[i].fd : fds[i].fd;
	if (result >= 0)
		result = store_sets(sets, fds, count);
	scratch_put(fds, limit * sizeof(*fds));
	return result;
}

long polls_select(long nr, const long args[6])
{
	unsigned long *const sets[3] = { (void *)args[1], (void *)args[2], (void *)args[3] };
	/* A struct timeval differs only in its unit. */
	struct timespec *given = (struct timespec *)args[4], timeout = { 0 };
	long unit = nr == __NR_select ? MEMSC_MICROSECOND : 1, result;
	const long *mask = nr == __NR_select ? NULL : (const long *)args[5];
	int limit = min((int)args[0], MAX_FILES), first = 0;
	struct remote_wait wait = { 0 };

	while (first < limit && (file_of(first).kind == FILE_LOCAL || !events_of(sets, first)))
		first++;
	if (first >= limit)
		return LOCAL;
	if (given && nr == __NR_select)
		timeout = (struct timespec){ given->tv_sec + given->tv_nsec / (MEMSC_SECOND / unit),
					     given->tv_nsec % (MEMSC_SECOND / unit) * unit };
	else if (given)
		timeout = *given;
	result = wait_for(&wait, given ? &timeout : NULL);
	if (result || (mask && (result = wait_with_mask(&wait, mask[0], mask[1]))))
		return result;
	result = run_select(sets, limit, &wait);
	if (given && wait.deadline && wait.deadline != MEMSC_NEVER) {
		*given = wait_time_left(&wait);
		given->tv_nsec /= unit;
	}
	return result;
}
