// SPDX-License-Identifier: GPL-2.0
#include "channel.h"

#include <linux/log2.h>
#include <linux/nospec.h>
#include <linux/poll.h>

#include "core/process.h"
#include "core/trace.h"
#include "tcp.h"

/* A wait for the socket's lock costs the holder about what this many deferred sends save. */
#define WAIT_PENALTY 3
#define FIRST_SCORE (WAIT_PENALTY - 1)
#define BEST_SCORE 16

/* Under the spin lock of the socket's lock, which keeps @outbox from changing. */
static int review_when_unlocked(struct wait_queue_entry *wait, unsigned int mode, int sync,
				void *key)
{
	list_del_init(&wait->entry);
	/* Not at once: a busy process always has some socket locked. */
	memsc_outbox_review_soon(container_of(wait, struct memsc_socket, unlocked)->outbox, 1);
	return 0;
}

/* Has @outbox reviewed once the socket, which was found locked, is not. Does not wait for that. */
void memsc_socket_await_unlock(struct memsc_socket *socket, struct memsc_sends *outbox)
{
	struct sock *sk = socket->sk;

	spin_lock_bh(&sk->sk_lock.slock);
	if (!sock_owned_by_user_nocheck(sk) || READ_ONCE(socket->outbox) != outbox)
		memsc_outbox_review_soon(outbox, 1);
	else if (list_empty(&socket->unlocked.entry))
		add_wait_queue(&sk->sk_lock.wq, &socket->unlocked);
	spin_unlock_bh(&sk->sk_lock.slock);
}

struct memsc_socket *memsc_socket_create(struct sock *sk)
{
	struct memsc_socket *socket = kzalloc(sizeof(*socket), GFP_KERNEL_ACCOUNT);

	if (!socket)
		return NULL;
	refcount_set(&socket->refs, 1);
	sock_hold(sk);
	socket->sk = sk;
	init_waitqueue_func_entry(&socket->unlocked, review_when_unlocked);
	INIT_LIST_HEAD(&socket->unlocked.entry);
	return socket;
}

/*
 * Returns the socket of channel @index with a reference, or NULL. The socket may leave the outbox
 * before the caller has locked it.
 */
struct memsc_socket *memsc_socket_find(struct memsc_sends *outbox, unsigned int index)
{
	struct memsc_socket *socket;

	rcu_read_lock();
	socket = xa_load(&outbox->sockets, index);
	if (socket && !refcount_inc_not_zero(&socket->refs))
		socket = NULL;
	rcu_read_unlock();
	return socket;
}

void memsc_socket_put(struct memsc_socket *socket)
{
	if (!refcount_dec_and_test(&socket->refs))
		return;
	sock_put(socket->sk);
	kfree_rcu(socket, rcu);
}

static void send_buffer(struct memsc_socket *socket, u32 bytes)
{
	struct kvec pieces[MEMSC_CHANNEL_PAGES + 1];
	unsigned int count = 0;

	for (u32 done = 0; done < bytes; count++) {
		u32 at = (socket->tail + done) & (socket->capacity - 1);

		pieces[count].iov_base = socket->pages[at / PAGE_SIZE] + offset_in_page(at);
		pieces[count].iov_len = min_t(u32, bytes - done, PAGE_SIZE - offset_in_page(at));
		done += pieces[count].iov_len;
	}
	memsc_tcp_send_all(socket->sk, pieces, count, bytes);
}

/* Moves the channel's bytes to the socket. Returns the number of sends that they came from. */
static unsigned int flush(struct memsc_socket *socket)
{
	/* Pairs with the compare-and-swap that ends a send, so that its bytes are visible. */
	u64 state = smp_load_acquire(&socket->channel->state);
	u32 bytes = (u32)(state >> MEMSC_CHANNEL_HEAD_SHIFT) - socket->tail;
	u16 count = state >> MEMSC_CHANNEL_SENDS_SHIFT;
	unsigned int sends;

	/* Ignore a head beyond the credit: only a process that breaks the protocol writes one. */
	if (!bytes || bytes > socket->limit - socket->tail)
		return 0;
	bytes = array_index_nospec(bytes, MEMSC_CHANNEL_BYTES + 1);
	sends = clamp_t(u32, (u16)(count - socket->sends), 1, bytes);
	trace_memsc_send(socket->holder.task, socket->holder.fd, sends, bytes);
	send_buffer(socket, bytes);
	socket->tail += bytes;
	socket->sends = count;
	WRITE_ONCE(socket->channel->tail, socket->tail);
	atomic64_add(sends, &socket->outbox->process->stats.deferred);
	return sends;
}

/* Closes the channel, transmits the bytes that it has accepted, and takes the credit away. */
static void withdraw(struct memsc_socket *socket)
{
	memsc_channel_shut(socket->channel);
	flush(socket);
	socket->limit = socket->tail;
}

/* Closes the channel if the connection has failed, before the socket's earlier waiters wake. */
static int shut_if_failed(struct wait_queue_entry *wait, unsigned int mode, int sync, void *key)
{
	struct memsc_socket *socket = container_of(wait, struct memsc_socket, failure);

	if (unlikely(memsc_tcp_has_failed(socket->sk)))
		memsc_channel_shut(socket->channel);
	return 0;
}

static bool deserves_credit(struct memsc_socket *socket)
{
	struct memsc_sends *outbox = socket->outbox;
	struct memsc_holder *holder = &socket->holder;

	if (!READ_ONCE(outbox->running) || !holder->task ||
	    (READ_ONCE(holder->task->flags) & PF_EXITING))
		return false;
	if (unlikely(memsc_holder_has_changed(holder))) {
		/* Make the thread ask again, and have the review close its other channels. */
		WRITE_ONCE(socket->channel->holder, 0);
		if (socket->limit != socket->tail && !xchg(&outbox->suspect, true))
			memsc_outbox_review_soon(outbox, 0);
		return false;
	}
	return !memsc_holder_has_expired(holder) &&
	       (socket->score >= 0 || READ_ONCE(outbox->always));
}

static void set_limit(struct memsc_socket *socket, u32 credit)
{
	socket->limit = socket->tail + credit;
	/* Pairs with a send's load of the limit: flush() has read the bytes that it overwrites. */
	smp_store_release(&socket->channel->limit, socket->limit);
}

static void open(struct memsc_socket *socket, u32 credit)
{
	struct memsc_channel *channel = socket->channel;
	u64 state;

	withdraw(socket);
	state = READ_ONCE(channel->state);
	if (state & MEMSC_CHANNEL_WRITING)
		return;
	set_limit(socket, credit);
	/* Fully ordered: either stop() finds the channel open, or this finds the outbox stopped. */
	if (cmpxchg(&channel->state, state,
		    (u64)socket->tail << MEMSC_CHANNEL_HEAD_SHIFT |
			    (u64)socket->sends << MEMSC_CHANNEL_SENDS_SHIFT | MEMSC_CHANNEL_OPEN) !=
		    state ||
	    !READ_ONCE(socket->outbox->running))
		withdraw(socket);
	else if (socket->run != READ_ONCE(socket->outbox->runs))
		atomic_inc(&socket->outbox->opened);
	socket->run = READ_ONCE(socket->outbox->runs);
}

/* Extends the credit as far as the socket has room, or withdraws it. */
void memsc_channel_renew(struct memsc_socket *socket)
{
	u32 credit =
		deserves_credit(socket) ? min(memsc_tcp_room(socket->sk), socket->capacity) : 0;
	u32 left = socket->limit - socket->tail;

	if (!credit)
		withdraw(socket);
	else if (!(READ_ONCE(socket->channel->state) & MEMSC_CHANNEL_OPEN))
		open(socket, credit);
	else if (credit > left)
		set_limit(socket, credit);
}

/* Flushes the channel for a sender, and renews its credit. Returns the number of sends. */
unsigned int memsc_channel_transmit(struct memsc_socket *socket)
{
	unsigned int sends = flush(socket);

	if (sends && socket->score < BEST_SCORE)
		socket->score++;
	memsc_channel_renew(socket);
	return sends;
}

/*
 * Flushes the channel before another call on the socket. @waited says that the call had to wait for
 * a sender. If a send is always followed by such a call, as a header is by its file, deferring it
 * gains nothing, so the socket's score falls.
 */
void memsc_channel_drain(struct memsc_socket *socket, bool waited)
{
	unsigned int sends = flush(socket);

	if (sends == 1 || (waited && !sends)) {
		socket->score = max(socket->score - WAIT_PENALTY, -1);
		atomic_inc(&socket->outbox->wasted);
	}
}

/* Gives the socket a channel that is closed and has no holder. Returns 0 or -errno. */
int memsc_channel_bind(struct memsc_socket *socket, struct memsc_sends *outbox, unsigned int index)
{
	struct memsc_channel *channel = memsc_outbox_channel(outbox, index);
	int error;

	lockdep_assert_held(&outbox->lock);

	if (!channel)
		return -ENOMEM;
	error = xa_insert(&outbox->sockets, index, socket, GFP_KERNEL_ACCOUNT);
	if (error)
		return error;
	if (index >= outbox->nr_channels)
		WRITE_ONCE(outbox->nr_channels, index + 1);
	atomic_inc(&outbox->nr_sockets);
	memsc_outbox_get(outbox);

	socket->channel = channel;
	socket->index = index;
	socket->tail = 0;
	socket->limit = 0;
	socket->capacity = 0;
	socket->run = 0;
	WRITE_ONCE(channel->tail, 0);
	/* Pairs with memsc_channel_revoke(), which does not lock the socket. */
	smp_store_release(&socket->outbox, outbox);
	init_waitqueue_func_entry(&socket->failure, shut_if_failed);
	add_wait_queue(sk_sleep(socket->sk), &socket->failure);
	return 0;
}

/* Swaps the socket's holder with @holder, so the caller releases the old one. */
static void set_holder(struct memsc_socket *socket, struct memsc_holder *holder)
{
	swap(socket->holder, *holder);
	WRITE_ONCE(socket->channel->calls, socket->holder.calls);
	socket->score = max(socket->score, FIRST_SCORE);
}

/* Gives the channel to @holder, which is swapped with the old holder. Returns 0 or -errno. */
int memsc_channel_hand_over(struct memsc_socket *socket, struct memsc_holder *holder,
			    const struct memsc_grant *grant)
{
	u32 capacity = roundup_pow_of_two(max3(grant->size, socket->capacity, (u32)PAGE_SIZE));
	struct memsc_channel *channel = socket->channel;
	int error;

	withdraw(socket);
	if (READ_ONCE(channel->state) & MEMSC_CHANNEL_WRITING)
		return -EBUSY;
	error = memsc_outbox_buffer(socket->outbox, socket->index, capacity, socket->pages);
	if (error)
		return error;
	socket->capacity = capacity;
	set_holder(socket, holder);
	WRITE_ONCE(channel->capacity, capacity);
	WRITE_ONCE(channel->fd, grant->fd);
	WRITE_ONCE(channel->holder, grant->holder);
	return 0;
}

/* Replaces an expired holder with @holder, if that is the same thread and descriptor. */
void memsc_channel_rejudged(struct memsc_socket *socket, struct memsc_holder *holder)
{
	if (holder->task != socket->holder.task || holder->fd != socket->holder.fd ||
	    holder->files != socket->holder.files)
		return;
	withdraw(socket);
	set_holder(socket, holder);
}

/* Takes any channel from its holder, without waiting for the socket. False if it had none. */
bool memsc_channel_revoke(struct memsc_socket *socket)
{
	bool held;

	/* This keeps the socket from leaving its outbox. */
	spin_lock_bh(&socket->sk->sk_lock.slock);
	/* Pairs with memsc_channel_bind(). */
	held = smp_load_acquire(&socket->outbox) && xchg(&socket->channel->holder, 0);
	spin_unlock_bh(&socket->sk->sk_lock.slock);
	return held;
}

/* Transmits the channel's last bytes, and frees it for another socket. */
void memsc_channel_unbind(struct memsc_socket *socket)
{
	struct memsc_sends *outbox = socket->outbox;

	withdraw(socket);
	remove_wait_queue(sk_sleep(socket->sk), &socket->failure);
	WRITE_ONCE(socket->channel->holder, 0);
	memsc_holder_forget(&socket->holder);
	WRITE_ONCE(socket->watched, NULL);
	spin_lock_bh(&socket->sk->sk_lock.slock);
	/* A review that waits for the lock has to be told while its outbox is still known. */
	if (!list_empty(&socket->unlocked.entry))
		wake_up(&socket->sk->sk_lock.wq);
	/* Pairs with drain() in hooks.c, which does not lock a socket that has no channel. */
	smp_store_release(&socket->outbox, NULL);
	spin_unlock_bh(&socket->sk->sk_lock.slock);
	xa_erase(&outbox->sockets, socket->index);
	/* A stopped outbox may wait only for this socket. The barrier pairs with that of stop(). */
	if (atomic_dec_and_test(&outbox->nr_sockets) && !READ_ONCE(outbox->running))
		memsc_outbox_review_soon(outbox, 0);
	atomic_inc(&outbox->wasted);
	memsc_outbox_put(outbox);
}
