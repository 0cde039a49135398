// SPDX-License-Identifier: MIT
#include "transport.h"

#include <sys/socket.h>

#include "client.h"
#include "counters.h"
#include "postpone.h"

#define PAUSES_PER_US 32
#define MAX_POLL_US 10000
/* One call in so many spins in full, however seldom spinning has paid. */
#define PROBE_INTERVAL 32
/* A server that has not yet started its call misses an interrupt, which is therefore repeated. */
#define FIRST_REPEAT_MS 1
#define LAST_REPEAT_MS 128

void session_fail(struct remote_session *session)
{
	const __u64 one = 1;

	if (__atomic_exchange_n(&session->failed, true, __ATOMIC_SEQ_CST))
		return;
	for (unsigned int i = 0; i < __atomic_load_n(&session->link_count, __ATOMIC_SEQ_CST); i++)
		memsc_trap(__NR_write, session->links[i].interrupt, &one, sizeof(one));
}

static void set_bit(__u64 *bits, unsigned int index)
{
	__atomic_fetch_or(&bits[index / 64], 1ULL << index % 64, __ATOMIC_SEQ_CST);
}

/* A doorbell that is full has been rung already. */
static void ring_doorbell(const struct remote_session *session)
{
	memsc_trap(__NR_sendto, session->doorbell, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Each load pairs with a store in the server's polling.c, after which it looks for calls again. */
static void announce(const struct remote_call *call)
{
	struct domain_board *board = call->session->board;

	if (__atomic_load_n(&call->link->channel->hot, __ATOMIC_SEQ_CST))
		return;
	set_bit(board->posted, call->link->index);
	if (!__atomic_load_n(&board->watcher, __ATOMIC_SEQ_CST))
		ring_doorbell(call->session);
}

static void cancel(const struct remote_call *call)
{
	__atomic_store_n(&call->link->channel->entry.cancel, 1, __ATOMIC_SEQ_CST);
	set_bit(call->session->board->canceled, call->link->index);
	ring_doorbell(call->session);
}

static bool is_done(const struct remote_link *link)
{
	return memsc_entry_state(&link->channel->entry) == MEMSC_DONE;
}

/* Spins less after each failure, as the domain may be waiting for this very CPU. */
static bool spin(const struct remote_call *call)
{
	struct remote_link *link = call->link;
	unsigned int poll_us = read_once(call->session->board->poll_us);
	unsigned int most = min(poll_us, MAX_POLL_US) * PAUSES_PER_US;
	unsigned int pauses = link->calls++ % PROBE_INTERVAL ? link->pauses : most;
	bool done = memsc_spin_until(is_done(link), most ? MEMSC_EAGER_SPINS : 0, pauses);

	link->pauses = done ? most : link->pauses / 2;
	return done;
}

/* Returns whether one of @count descriptors before the call's own has an event. */
static bool sleep_once(const struct remote_call *call, struct pollfd *fds, unsigned int count,
		       int timeout)
{
	struct pollfd *own = fds + count;
	__u64 interrupts;
	long ready;

	own[0] = (struct pollfd){ call->link->interrupt, POLLIN, 0 };
	own[1] = (struct pollfd){ call->session->doorbell, 0, 0 };
	ready = memsc_trap(__NR_poll, fds, count + CALL_OWN_FDS, timeout);
	if (own[0].revents & POLLIN)
		memsc_trap(__NR_read, own[0].fd, &interrupts, sizeof(interrupts));
	if (own[1].revents || (own[0].revents & POLLNVAL))
		session_fail(call->session);
	return ready < 0 ? count && ready != -EINTR : ready > !!own[0].revents + !!own[1].revents;
}

/* Returns when the call is done, or the session has failed. True if it has canceled the call. */
static bool sleep_until_done(const struct remote_call *call, bool unwanted)
{
	struct domain_channel *channel = call->link->channel;
	struct pollfd own[CALL_OWN_FDS];
	int repeat = 0;

	postponement()->wake_fd = call->link->interrupt + 1;
	/* The server stores the state and then loads this, so one side sees the other. */
	__atomic_store_n(&channel->asleep, 1, __ATOMIC_SEQ_CST);
	while (!is_done(call->link) && !read_once(call->session->failed)) {
		if (read_once(channel->gone)) {
			session_fail(call->session);
		} else if (unwanted || postponement()->signals) {
			cancel(call);
			repeat = repeat ? min(2 * repeat, LAST_REPEAT_MS) : FIRST_REPEAT_MS;
			sleep_once(call, own, 0, repeat);
		} else {
			unwanted = sleep_once(call, call->local ?: own, call->local_count, -1);
		}
	}
	__atomic_store_n(&channel->asleep, 0, __ATOMIC_RELAXED);
	postponement()->wake_fd = 0;
	return repeat;
}

long call_run_array(struct remote_call *call, long nr, const long args[6])
{
	struct memsc_entry *entry = &call->link->channel->entry;
	unsigned long start = memsc_ticks();
	struct memsc_remote_counter *counter;
	bool canceled = false;
	long result;

	call->used = 0;
	if (read_once(call->session->failed))
		return service_failure(call->service);
	entry->cancel = 0;
	entry->nr = nr;
	for (int i = 0; i < 6; i++)
		entry->args[i] = args[i];
	memsc_entry_post(entry);
	announce(call);
	if (!spin(call)) {
		canceled = sleep_until_done(call, false);
		if (!is_done(call->link)) {
			session_fail(call->session);
			return service_failure(call->service);
		}
	}
	counter = counters_own(call->service);
	if (counter) {
		counter->ticks += memsc_ticks() - start;
		counter->calls += nr != DOMAIN_BATCH;
		counter->trips++;
	}
	result = read_once(entry->result);
	return call_result_is_sound(result, canceled) ? result : service_failure(call->service);
}

void call_abandon(struct remote_call *call)
{
	if (memsc_entry_state(&call->link->channel->entry) != MEMSC_POSTED)
		return;
	announce(call);
	sleep_until_done(call, true);
}
