/* SPDX-License-Identifier: GPL-2.0 */
/* What deferred sends need from TCP. memsc_tcp_room() and _send_all() need the socket locked. */
#ifndef MEMSC_SENDS_TCP_H
#define MEMSC_SENDS_TCP_H

#include <linux/uio.h>
#include <net/sock.h>

bool memsc_tcp_trylock(struct sock *sk);
bool memsc_tcp_is_plain(const struct sock *sk);
unsigned int memsc_tcp_room(struct sock *sk);
void memsc_tcp_send_all(struct sock *sk, const struct kvec *pieces, unsigned int count,
			size_t bytes);

static inline bool memsc_tcp_is_connected(const struct sock *sk)
{
	return !(READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN) &&
	       (BIT(READ_ONCE(sk->sk_state)) & (TCPF_ESTABLISHED | TCPF_CLOSE_WAIT));
}

/* Whether a send would fail. */
static inline bool memsc_tcp_has_failed(const struct sock *sk)
{
	return READ_ONCE(sk->sk_err) || !memsc_tcp_is_connected(sk);
}

#endif
