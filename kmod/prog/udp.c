// SPDX-License-Identifier: GPL-2.0
#include "udp.h"

#include <linux/bpf-cgroup.h>
#include <linux/file.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/route.h>
#include <net/udp.h>

#include "compat/compat.h"
#include "memory.h"

#define HEADERS (sizeof(struct iphdr) + sizeof(struct udphdr))
#define HEADROOM (LL_MAX_HEADER + HEADERS)

union peer {
	struct sockaddr_storage any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static struct socket *get_socket(int fd)
{
	int error;
	struct socket *socket = sockfd_lookup(fd, &error);

	if (!socket)
		return ERR_PTR(error);
	/* A socket in a sockmap has a queue of its own. */
	if (sk_is_udp(socket->sk) && !READ_ONCE(socket->sk->sk_prot)->sock_is_readable)
		return socket;
	sockfd_put(socket);
	return ERR_PTR(-EPROTOTYPE);
}

struct sk_buff *memsc_udp_allocate(unsigned int size)
{
	struct sk_buff *skb = alloc_skb(HEADROOM + size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (skb) {
		skb_reserve(skb, HEADROOM);
		skb_put_zero(skb, size);
	}
	return skb;
}

static void count(struct sock *sk, const struct sk_buff *skb, int counter)
{
	preempt_disable();
	SNMP_INC_STATS(__UDPX_MIB(sk, skb->protocol == htons(ETH_P_IP)), counter);
	preempt_enable();
}

/* Taking a packet off the queue refunds it to the socket. */
static struct sk_buff *dequeue(struct sock *sk)
{
	for (;;) {
		int error;
		struct sk_buff *skb = skb_recv_udp(sk, MSG_DONTWAIT, &error);

		if (!skb)
			return ERR_PTR(error ?: -EAGAIN);
		/* Another thread may be peeking at it. */
		skb = skb_share_check(skb, GFP_KERNEL_ACCOUNT);
		if (!skb)
			return ERR_PTR(-ENOBUFS);
		/* The queue has used the field for something else. */
		skb->dev = NULL;
		if (!udp_lib_checksum_complete(skb)) {
			count(sk, skb, UDP_MIB_INDATAGRAMS);
			sk_peek_offset_bwd(sk, skb->len);
			return skb;
		}
		count(sk, skb, UDP_MIB_CSUMERRORS);
		count(sk, skb, UDP_MIB_INERRORS);
		kfree_skb(skb);
		if (fatal_signal_pending(current))
			return ERR_PTR(-EINTR);
		cond_resched();
	}
}

/* Returns its size. A cgroup's program may translate the address, as for recvfrom(). */
static int find_sender(struct sock *sk, const struct sk_buff *skb, union peer *peer)
{
	int size = sizeof(peer->v4);

	if (sk->sk_family == AF_INET) {
		peer->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						 .sin_port = udp_hdr(skb)->source,
						 .sin_addr.s_addr = ip_hdr(skb)->saddr };
		BPF_CGROUP_RUN_PROG_UDP4_RECVMSG_LOCK(sk, (void *)peer, &size);
		return sizeof(peer->v4);
	}
	size = sizeof(peer->v6);
	peer->v6 =
		(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = udp_hdr(skb)->source };
	if (skb->protocol == htons(ETH_P_IP)) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &peer->v6.sin6_addr);
	} else if (IS_ENABLED(CONFIG_IPV6)) {
		peer->v6.sin6_addr = ipv6_hdr(skb)->saddr;
		peer->v6.sin6_scope_id = ipv6_iface_scope_id(&peer->v6.sin6_addr, inet6_iif(skb));
	}
	BPF_CGROUP_RUN_PROG_UDP6_RECVMSG_LOCK(sk, (void *)peer, &size);
	return sizeof(peer->v6);
}

static struct sk_buff *receive(struct memsc_kpass *pass, struct socket *socket,
			       void __user *user_peer)
{
	struct msghdr message = { .msg_flags = MSG_DONTWAIT };
	struct sk_buff *skb;
	union peer peer;
	int error = 0;

	if (IS_ENABLED(CONFIG_SECURITY_NETWORK))
		error = kernel_function(security_socket_recvmsg)(socket, &message, IP_MAX_MTU,
								 MSG_DONTWAIT);
	skb = error ? ERR_PTR(error) : dequeue(socket->sk);
	if (IS_ERR(skb) || !user_peer)
		return skb;
	if (!memsc_copy_out(pass, user_peer, &peer, find_sender(socket->sk, skb, &peer)))
		return skb;
	kfree_skb(skb);
	return ERR_PTR(-EFAULT);
}

/* The buffer holds only the payload. @peer may be NULL. */
struct sk_buff *memsc_udp_receive(struct memsc_kpass *pass, int fd, void __user *peer)
{
	struct socket *socket = get_socket(fd);
	struct sk_buff *skb;

	if (IS_ERR(socket))
		return ERR_CAST(socket);
	skb = receive(pass, socket, peer);
	sockfd_put(socket);
	return skb;
}

/* Whether udp_sendmsg() would do nothing but route one packet and put headers on it. */
static bool is_plain(struct sock *sk, const struct msghdr *message)
{
	const struct sockaddr_in *to = message->msg_name;
	const struct inet_sock *inet = inet_sk(sk);

	if (sk->sk_family != AF_INET || !READ_ONCE(inet->inet_num))
		return false;
	if (to ? message->msg_namelen < sizeof(*to) || to->sin_family != AF_INET || !to->sin_port ||
			    cgroup_bpf_enabled(CGROUP_UDP4_SENDMSG) :
		 READ_ONCE(sk->sk_state) != TCP_ESTABLISHED)
		return false;
	if (READ_ONCE(sk->sk_err) || (READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN) ||
	    sk_wmem_alloc_get(sk) >= READ_ONCE(sk->sk_sndbuf) - 1)
		return false;
	return !(READ_ONCE(udp_sk(sk)->pending) || udp_test_bit(CORK, sk) ||
		 READ_ONCE(udp_sk(sk)->gso_size) || rcu_access_pointer(inet->inet_opt) ||
		 READ_ONCE(inet->uc_index) || READ_ONCE(sk->sk_tsflags) ||
		 sock_flag(sk, SOCK_LOCALROUTE) || sock_flag(sk, SOCK_TXTIME) ||
		 sock_flag(sk, SOCK_WIFI_STATUS) || READ_ONCE(inet->pmtudisc) > IP_PMTUDISC_DO);
}

/* A route to one host over which the packet goes whole, or NULL. */
static struct rtable *find_route(struct sock *sk, const struct sockaddr_in *to, unsigned int size,
				 struct flowi4 *flow)
{
	const struct inet_sock *inet = inet_sk(sk);
	struct rtable *route;

	if (to) {
		route = ip_route_output_ports(sock_net(sk), flow, sk, to->sin_addr.s_addr,
					      inet->inet_saddr, to->sin_port, inet->inet_sport,
					      IPPROTO_UDP, READ_ONCE(inet->tos) & INET_DSCP_MASK,
					      READ_ONCE(sk->sk_bound_dev_if));
	} else {
		route = dst_rtable(sk_dst_check(sk, 0));
		*flow = inet->cork.fl.u.ip4;
	}
	if (IS_ERR_OR_NULL(route))
		return NULL;
	if (!(route->rt_flags & (RTCF_BROADCAST | RTCF_MULTICAST)) && !dst_xfrm(&route->dst) &&
	    size + HEADERS <= min(dst_mtu(&route->dst), IP_MAX_MTU))
		return route;
	ip_rt_put(route);
	return NULL;
}

/* Also makes room for the headers, whose offsets from the start of the buffer have 16 bits. */
static bool can_be_reused(struct sk_buff *skb)
{
	return !skb_is_gso(skb) && !skb_has_frag_list(skb) && skb_frags_readable(skb) &&
	       !skb_zcopy(skb) && !skb->nohdr && skb_headroom(skb) < S16_MAX &&
	       !skb_cow(skb, HEADERS);
}

/* Leaves nothing of where the packet has been: no mark, label, connection or checksum. */
static void make_new(struct sk_buff *skb)
{
	bool reserves = skb->pfmemalloc;

	skb_orphan(skb);
	skb_scrub_packet(skb, true);
	memset(&skb->headers, 0, sizeof(skb->headers));
	memset(skb->cb, 0, sizeof(skb->cb));
	skb->pfmemalloc = reserves;
	skb->queue_mapping = 0;
	skb->peeked = 0;
	skb->mac_len = 0;
	skb->hdr_len = 0;
	skb->tstamp = 0;
	skb_unset_mac_header(skb);
	skb_metadata_clear(skb);
	skb_shinfo(skb)->tx_flags = 0;
	skb_shinfo(skb)->gso_segs = 0;
	skb_shinfo(skb)->gso_type = 0;
	memset(skb_hwtstamps(skb), 0, sizeof(*skb_hwtstamps(skb)));
}

static void add_udp_header(struct sock *sk, struct sk_buff *skb, const struct flowi4 *flow)
{
	struct udphdr *header = skb_push(skb, sizeof(*header));

	skb_reset_transport_header(skb);
	header->source = inet_sk(sk)->inet_sport;
	header->dest = flow->fl4_dport;
	header->len = htons(skb->len);
	udp_set_csum(sk->sk_no_check_tx, skb, flow->saddr, flow->daddr, skb->len);
}

/* ip_local_out() adds the length and the checksum. */
static void add_ip_header(struct sock *sk, struct sk_buff *skb, const struct flowi4 *flow)
{
	struct iphdr *header = skb_push(skb, sizeof(*header));
	int ttl = READ_ONCE(inet_sk(sk)->uc_ttl);

	skb_reset_network_header(skb);
	header->version = IPVERSION;
	header->ihl = sizeof(*header) / sizeof(u32);
	header->tos = READ_ONCE(inet_sk(sk)->tos);
	header->frag_off = ip_dont_fragment(sk, skb_dst(skb)) ? htons(IP_DF) : 0;
	header->ttl = ttl < 0 ? ip4_dst_hoplimit(skb_dst(skb)) : ttl;
	header->protocol = IPPROTO_UDP;
	header->saddr = flow->saddr;
	header->daddr = flow->daddr;
	ip_select_ident(sock_net(sk), skb, sk);
}

/* Consumes the packet and the route. From here on it is the socket's, for firewalls and budgets. */
static long transmit(struct sock *sk, struct sk_buff *skb, struct rtable *route,
		     const struct flowi4 *flow)
{
	long size = skb->len;
	int error;

	make_new(skb);
	skb_set_owner_w(skb, sk);
	skb_dst_set(skb, &route->dst);
	skb->ignore_df = ip_sk_ignore_df(sk);
	skb->priority = READ_ONCE(sk->sk_priority);
	skb->mark = READ_ONCE(sk->sk_mark);
	add_udp_header(sk, skb, flow);
	add_ip_header(sk, skb, flow);

	error = ip_local_out(sock_net(sk), sk, skb);
	if (error > 0)
		error = net_xmit_errno(error);
	if (error == -ENOBUFS)
		SNMP_INC_STATS(sock_net(sk)->mib.udp_statistics, UDP_MIB_SNDBUFERRORS);
	if (!error)
		SNMP_INC_STATS(sock_net(sk)->mib.udp_statistics, UDP_MIB_OUTDATAGRAMS);
	/* A full queue is reported only to those who have asked for errors. */
	return !error || (error == -ENOBUFS && !inet_test_bit(RECVERR, sk)) ? size : error;
}

/* Whatever is unusual, and any error, is left to the socket itself, for one copy in the kernel. */
static long send_copy(struct socket *socket, struct sk_buff *skb, struct msghdr *message)
{
	struct kvec payload;

	if (skb_linearize(skb))
		return -ENOBUFS;
	payload = (struct kvec){ .iov_base = skb->data, .iov_len = skb->len };
	return kernel_sendmsg(socket, message, &payload, 1, skb->len);
}

static long send(struct socket *socket, struct sk_buff **held, struct msghdr *message)
{
	struct sk_buff *skb = *held;
	struct rtable *route = NULL;
	struct flowi4 flow;
	int error = 0;

	if (is_plain(socket->sk, message) && can_be_reused(skb))
		route = find_route(socket->sk, message->msg_name, skb->len, &flow);
	if (!route)
		return send_copy(socket, skb, message);
	if (IS_ENABLED(CONFIG_SECURITY_NETWORK))
		error = kernel_function(security_socket_sendmsg)(socket, message, skb->len);
	if (error) {
		ip_rt_put(route);
		return error;
	}
	*held = NULL;
	return transmit(socket->sk, skb, route, &flow);
}

/* Returns the size, or -errno. Clears *@skb if the buffer itself has gone. */
long memsc_udp_send(struct memsc_kpass *pass, int fd, struct sk_buff **skb,
		    const void __user *user_peer, long peer_size)
{
	struct msghdr message = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct socket *socket;
	union peer peer = {};
	long result;

	if (user_peer) {
		if (peer_size < 0 || peer_size > sizeof(peer))
			return -EINVAL;
		if (memsc_copy_in(pass, &peer, user_peer, peer_size))
			return -EFAULT;
		message.msg_name = &peer;
		message.msg_namelen = peer_size;
	}
	socket = get_socket(fd);
	if (IS_ERR(socket))
		return PTR_ERR(socket);
	result = send(socket, skb, &message);
	sockfd_put(socket);
	return result;
}
