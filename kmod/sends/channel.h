/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's side of a channel: its socket, its credit and its bytes. Whoever locks the socket
 * may transmit them, so that lock alone keeps them in order.
 */
#ifndef MEMSC_SENDS_CHANNEL_H
#define MEMSC_SENDS_CHANNEL_H

#include <net/sock.h>

#include "holder.h"
#include "outbox.h"

/* One for each socket that has had a channel. The socket's lock guards all of it. */
struct memsc_socket {
	refcount_t refs;
	struct sock *sk; /* with a reference */
	bool transmitting; /* a sender has the lock */
	bool hooked; /* the hooks have a reference to this, and to the module */
	bool stray; /* a mark on its inode has the same references */
	unsigned int ending; /* calls of shutdown() that are under way */

	/* The rest is valid while @outbox is set. */
	struct memsc_sends *outbox; /* with a reference */
	struct memsc_channel *channel; /* shared with the process, and never trusted */
	unsigned int index;
	u32 tail, limit, capacity;
	u16 sends; /* the channel's count of sends at @tail */
	unsigned int run; /* the outbox's @runs when the channel was last opened */
	int score; /* below zero, deferring does not pay on this socket */
	struct memsc_holder holder;
	void *pages[MEMSC_CHANNEL_PAGES];
	struct wait_queue_entry failure;

	const void *watched; /* the descriptor table whose closes end the channel, or NULL */
	struct wait_queue_entry unlocked; /* guarded by the lock's spin lock */
	struct rcu_head rcu;
};

struct memsc_socket *memsc_socket_create(struct sock *sk);
struct memsc_socket *memsc_socket_find(struct memsc_sends *outbox, unsigned int index);
void memsc_socket_await_unlock(struct memsc_socket *socket, struct memsc_sends *outbox);
void memsc_socket_put(struct memsc_socket *socket);
bool memsc_channel_revoke(struct memsc_socket *socket);

/* The caller locks the socket. Except for memsc_channel_bind(), it must have a channel. */
int memsc_channel_bind(struct memsc_socket *socket, struct memsc_sends *outbox, unsigned int index);
int memsc_channel_hand_over(struct memsc_socket *socket, struct memsc_holder *holder,
			    const struct memsc_grant *grant);
void memsc_channel_rejudged(struct memsc_socket *socket, struct memsc_holder *holder);
unsigned int memsc_channel_transmit(struct memsc_socket *socket);
void memsc_channel_drain(struct memsc_socket *socket, bool waited);
void memsc_channel_renew(struct memsc_socket *socket);
void memsc_channel_unbind(struct memsc_socket *socket);

/* Closes the channel to further sends. May be called in any context. */
static inline void memsc_channel_shut(struct memsc_channel *channel)
{
	/* Fully ordered, so the head that the caller reads next is final. */
	if (test_and_clear_bit(ilog2(MEMSC_CHANNEL_OPEN), (unsigned long *)&channel->state))
		return;
	smp_mb(); /* test_and_clear_bit() is no barrier if the bit was clear */
}

#endif
