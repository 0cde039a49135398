/* SPDX-License-Identifier: GPL-2.0 */
/* recvfrom() and sendto() on a UDP socket, with the payload in a buffer of the network stack. */
#ifndef MEMSC_PROG_UDP_H
#define MEMSC_PROG_UDP_H

#include <linux/skbuff.h>

struct memsc_kpass;

struct sk_buff *memsc_udp_allocate(unsigned int size);
struct sk_buff *memsc_udp_receive(struct memsc_kpass *pass, int fd, void __user *peer);
long memsc_udp_send(struct memsc_kpass *pass, int fd, struct sk_buff **skb, const void __user *peer,
		    long peer_size);

#endif
