// SPDX-License-Identifier: GPL-2.0
#include "tcp.h"

#include <linux/net_tstamp.h>
#include <linux/sched/mm.h>
#include <net/tcp.h>

#include "compat/symbols.h"

/*
 * As lock_sock(), but false if someone has the socket. A process can keep its socket locked for as
 * long as it likes, with a page fault that never ends, so no shared thread may wait for one.
 */
bool memsc_tcp_trylock(struct sock *sk)
{
	bool free;

	spin_lock_bh(&sk->sk_lock.slock);
	free = !sock_owned_by_user_nocheck(sk);
	if (free)
		sk->sk_lock.owned = 1;
	spin_unlock_bh(&sk->sk_lock.slock);
	if (free)
		mutex_acquire(&sk->sk_lock.dep_map, 0, 1, _RET_IP_);
	return free;
}

/* Whether a send only appends to the stream: no kTLS or sockmap, no repair, no time stamps. */
bool memsc_tcp_is_plain(const struct sock *sk)
{
	return (sk->sk_family == AF_INET || sk->sk_family == AF_INET6) && sk_is_tcp(sk) &&
	       READ_ONCE(sk->sk_prot) == sk->sk_prot_creator && !tcp_sk(sk)->repair &&
	       !(READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_TX_RECORD_MASK);
}

/* The bytes that the socket would surely take now. The other half is for the packets' overhead. */
unsigned int memsc_tcp_room(struct sock *sk)
{
	if (memsc_tcp_has_failed(sk) || !memsc_tcp_is_plain(sk) || !sk_stream_is_writeable(sk) ||
	    tcp_under_memory_pressure(sk))
		return 0;
	return max(sk_stream_wspace(sk), 0) / 2;
}

/* Sends into a full buffer. It lifts each limit by only one packet, so poll() sees no room. */
static int send_past_limits(struct sock *sk, struct msghdr *message)
{
	struct tcp_sock *tp = tcp_sk(sk);
	int buffer = READ_ONCE(sk->sk_sndbuf), lifted = max(buffer, sk->sk_wmem_queued + 1);
	u32 low_water = tp->notsent_lowat;
	int sent;

	WRITE_ONCE(sk->sk_sndbuf, lifted);
	WRITE_ONCE(tp->notsent_lowat, max(tcp_notsent_lowat(tp), tp->write_seq - tp->snd_nxt + 1));
	kernel_function(sk_forced_mem_schedule)(sk, SKB_TRUESIZE(MAX_TCP_HEADER) + PAGE_SIZE +
							    msg_data_left(message));
	sent = kernel_function(tcp_sendmsg_locked)(sk, message, msg_data_left(message));
	WRITE_ONCE(tp->notsent_lowat, low_water);
	if (sk->sk_sndbuf == lifted)
		WRITE_ONCE(sk->sk_sndbuf, buffer);
	return sent;
}

/*
 * Queues bytes that the program has been told are sent, so it neither waits for room nor gives up.
 * The credit has bounded them. Only a connection that has failed drops them, as it does those that
 * it had queued, and its error is left for the program.
 */
void memsc_tcp_send_all(struct sock *sk, const struct kvec *pieces, unsigned int count,
			size_t bytes)
{
	struct msghdr message = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	int error = 0;

	iov_iter_kvec(&message.msg_iter, ITER_SOURCE, pieces, count, bytes);
	for (bool first = true; msg_data_left(&message) && memsc_tcp_is_connected(sk);
	     first = false) {
		int sent;

		/* Hide the error, or TCP consumes it. IP_RECVERR gives live sockets errors. */
		if (unlikely(READ_ONCE(sk->sk_err)))
			error = xchg(&sk->sk_err, 0) ?: error;
		sent = first ? kernel_function(tcp_sendmsg_locked)(sk, &message, bytes) :
			       send_past_limits(sk, &message);
		if (sent <= 0 && sent != -EAGAIN)
			break;
		if (sent == -EAGAIN && !first)
			memalloc_retry_wait(GFP_KERNEL);
	}
	if (unlikely(error) && !cmpxchg(&sk->sk_err, 0, error))
		sk_error_report(sk);
}
