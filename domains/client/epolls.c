// SPDX-License-Identifier: MIT
#include "epolls.h"

#include <fcntl.h>

#include "files.h"
#include "session.h"
#include "waits.h"
#include "watches.h"

#define MAX_REMOTE_EVENTS 1024
#define FOREIGN_EVENT_PAUSE_MS 10

struct epoll {
	int fd;
	struct epoll_event *events;
	int most;
};

struct remote_file epolls_new_set(void)
{
	return (struct remote_file){ FILE_EPOLL, network_service, 0, -1,
				     .set = process_new_serial() };
}

/* Gives the set a remote half in the present mirror, unless another thread has. Needs the lock. */
static struct remote_file renew(int fd, struct remote_file set)
{
	struct remote_file now = file_in_table(fd);
	struct remote_call call;

	if (now.set != set.set)
		return set;
	if (now.epoch != set.epoch || call_begin(&call, network_service, ANY_EPOCH, false))
		return now;
	now.epoch = call.session->epoch;
	now.remote = call_run(&call, __NR_epoll_create1, 0);
	call_end(&call);
	if (now.remote < 0)
		return set;
	file_set(fd, now);
	return now;
}

/* The remote half is made now, as a thread may be waiting by the time that it gets a socket. */
long epolls_create(long nr, const long args[6])
{
	long fd;

	if (network_service == NO_SERVICE)
		return LOCAL;
	files_lock();
	fd = file_admit(memsc_trap_array(nr, args));
	if (fd >= 0) {
		file_set(fd, epolls_new_set());
		renew(fd, file_in_table(fd));
	}
	files_unlock();
	return fd;
}

static long control_remote(struct remote_file set, int operation, int fd,
			   const struct epoll_event *given)
{
	struct remote_file file = file_of(fd);
	struct epoll_event event = { 0 };
	struct remote_call call;
	long result;

	if (operation != EPOLL_CTL_DEL) {
		if (is_bad(given))
			return -EFAULT;
		event.events = given->events;
		event.data.u64 = watch_create(set.set, file.epoch, given);
		if (!event.data.u64)
			return -ENOSPC;
	}
	result = call_begin(&call, network_service, file.epoch == set.epoch ? set.epoch : 0, false);
	if (!result) {
		result = call_status(&call,
				     call_run(&call, __NR_epoll_ctl, set.remote, operation,
					      file.remote, call_put(&call, &event, sizeof(event))));
		call_end(&call);
	}
	/* A lost socket may still join and leave sets, which report its error. */
	if (result == service_failure(network_service))
		result = 0;
	if (!result)
		watch_replace(fd, set.set, event.data.u64);
	else if (event.data.u64)
		watch_discard(event.data.u64);
	return result;
}

long epolls_control(const long args[6])
{
	struct remote_file set = file_of(args[0]), file = file_of(args[2]);
	const struct epoll_event *event = (const struct epoll_event *)args[3];
	long result;

	if (set.kind == FILE_HIDDEN || file.kind == FILE_HIDDEN)
		return -EBADF;
	if (file.kind == FILE_REMOTE && !file_is_socket(file))
		return -EPERM;
	if (set.kind == FILE_REMOTE || (set.kind == FILE_LOCAL && file.kind == FILE_REMOTE))
		return memsc_trap(__NR_fcntl, args[0], F_GETFD) < 0 ? -EBADF : -EINVAL;
	if (set.kind == FILE_LOCAL || file.kind == FILE_LOCAL)
		return LOCAL;
	/* A set in a set is on both sides. */
	if (file.kind == FILE_EPOLL && (result = memsc_trap_array(__NR_epoll_ctl, args)))
		return result;
	if (set.epoch < file.epoch) {
		files_lock();
		set = renew(args[0], set);
		files_unlock();
	}
	return control_remote(set, args[1], args[2], event);
}

/* Returns the number of events, or why there was no link for the wait. */
static long wait_remote(struct remote_file set, struct epoll_event *events, int most, int timeout,
			int fd)
{
	struct pollfd local[1 + CALL_OWN_FDS] = { { fd, POLLIN, 0 } };
	struct epoll_event *shared, event = { 0 };
	struct remote_call call;
	long result = call_begin(&call, network_service, set.epoch, timeout), count = 0;

	if (result)
		return result;
	most = min(most, MAX_REMOTE_EVENTS);
	shared = call_reserve(&call, most * sizeof(*shared));
	call.local = local;
	call.local_count = !!timeout;
	result = call_run(&call, __NR_epoll_wait, set.remote, call_address(&call, shared), most,
			  timeout);
	/* Another thread may have closed or replaced the set. */
	if (result < 0 && result != -EINTR && file_in_table(fd).set != set.set)
		count = -EBADF;
	else if (result > most || (result < 0 && result != -EINTR))
		session_fail(call.session);
	for (long i = 0; result <= most && i < result; i++) {
		copy_bytes(&event, &shared[i], sizeof(event));
		if (watch_translate(set.set, &event))
			events[count++] = event;
	}
	call_end(&call);
	/* The events of another process's watches stay ready, and would make this wait spin. */
	if (result > 0 && !count && timeout)
		wait_locally(local, 1, min((unsigned int)timeout, FOREIGN_EVENT_PAUSE_MS));
	return count;
}

static long wait_local(const struct epoll *epoll, int most)
{
	long count = most ? memsc_trap(__NR_epoll_wait, epoll->fd, epoll->events, most, 0) : 0;

	return count == -EINTR ? 0 : count;
}

static long attempt(void *context, int timeout)
{
	static unsigned int turns;
	const struct epoll *epoll = context;
	struct remote_file set = file_of(epoll->fd);
	bool alive = set.kind == FILE_EPOLL && session_is_alive(network_service, set.epoch);
	/* Neither side may starve the other. */
	int turn = epoll->most == 1 && __atomic_add_fetch(&turns, 1, __ATOMIC_RELAXED) % 2;
	long count = wait_local(epoll, epoll->most / 2 + turn), remote = 0;

	if (count < 0)
		return count;
	/* Only the first mirror can have lost nothing. */
	if (!alive || set.epoch > 1)
		count += watches_report_lost(set.set, alive ? set.epoch : ANY_EPOCH,
					     epoll->events + count, epoll->most - count);
	if (alive && count < epoll->most)
		remote = wait_remote(set, epoll->events + count, epoll->most - count,
				     count ? 0 : timeout, epoll->fd);
	else if (!count && timeout)
		wait_locally(&(struct pollfd){ epoll->fd, POLLIN, 0 }, 1, timeout);
	if (remote < 0 && remote != service_failure(network_service))
		return count ?: remote;
	count += remote > 0 ? remote : 0;
	return count ?: wait_local(epoll, epoll->most);
}

long epolls_wait(long nr, const long args[6])
{
	struct epoll epoll = { args[0], (struct epoll_event *)args[1], args[2] };
	struct remote_file set = file_of(epoll.fd);
	struct remote_wait wait = { 0 };
	long error = 0;

	if (set.kind == FILE_LOCAL)
		return LOCAL;
	if (set.kind != FILE_EPOLL || epoll.most <= 0)
		return set.kind == FILE_HIDDEN ? -EBADF : -EINVAL;
	if (is_bad(epoll.events))
		return -EFAULT;
	if (nr == __NR_epoll_pwait2)
		error = wait_for(&wait, (const struct timespec *)args[3]);
	else
		wait_for_ms(&wait, args[3]);
	if (!error && nr != __NR_epoll_wait)
		error = wait_with_mask(&wait, args[4], args[5]);
	return error ?: wait_run(&wait, attempt, &epoll);
}
