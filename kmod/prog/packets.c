// SPDX-License-Identifier: GPL-2.0
#include "packets.h"

#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/sizes.h>

#include "calls.h"
#include "udp.h"

static_assert(MEMSC_PROG_MAX_PACKETS == BITS_PER_LONG);

/* So that the charge seldom moves. */
#define CHARGE_STEP SZ_64K

/* Where the pass holds that packet, or NULL. */
static struct sk_buff **find(struct memsc_pass *pass, unsigned long packet)
{
	struct sk_buff **skb;

	if (packet >= MEMSC_PROG_MAX_PACKETS)
		return NULL;
	skb = &pass->packets.skbs[array_index_nospec(packet, MEMSC_PROG_MAX_PACKETS)];
	return *skb ? skb : NULL;
}

static struct sk_buff *find_range(struct memsc_pass *pass, long packet, unsigned long offset,
				  unsigned long size)
{
	struct sk_buff **skb = find(pass, packet);

	if (!skb)
		return ERR_PTR(-EBADF);
	return offset <= (*skb)->len && size <= (*skb)->len - offset ? *skb : ERR_PTR(-ERANGE);
}

static void forget(struct memsc_packets *packets, struct sk_buff **skb)
{
	unsigned int packet = skb - packets->skbs;

	*skb = NULL;
	__clear_bit(packet, &packets->held);
	packets->bytes -= packets->sizes[packet];
}

static int check_room(struct memsc_pass *pass)
{
	return ~pass->packets.held ? 0 : memsc_pass_stop(pass, -ENOMEM);
}

/* A write may copy the payload, so that counts twice. */
static long hold(struct memsc_pass *pass, struct sk_buff *skb)
{
	struct memsc_packets *packets = &pass->packets;
	unsigned int packet = ffz(packets->held);

	__set_bit(packet, &packets->held);
	packets->skbs[packet] = skb;
	packets->sizes[packet] = skb->truesize + skb->data_len;
	packets->bytes += packets->sizes[packet];
	if (memsc_quota_raise(&packets->memory, MEMSC_QUOTA_KILOBYTES,
			      round_up(packets->bytes, CHARGE_STEP) / SZ_1K))
		return memsc_pass_stop(pass, -ENOMEM);
	return packet;
}

long memsc_packet_allocate(struct memsc_pass *pass, long size)
{
	struct sk_buff *skb;

	if (size < 0 || size > MEMSC_PROG_MAX_PACKET)
		return -EMSGSIZE;
	if (check_room(pass))
		return pass->error;
	skb = memsc_udp_allocate(size);
	return skb ? hold(pass, skb) : -ENOBUFS;
}

long memsc_packet_receive(struct memsc_pass *pass, int fd, void __user *peer)
{
	const struct memsc_entry call = {
		.nr = __NR_recvfrom,
		.args = { fd, 0, MEMSC_PROG_MAX_PACKET, MSG_DONTWAIT, (__force u64)peer },
	};
	struct sk_buff *skb;
	long error = check_room(pass) ?: memsc_calls_permit(pass, &call);

	if (error)
		return error;
	skb = memsc_udp_receive(fd, peer);
	if (IS_ERR(skb))
		return memsc_calls_finish(pass, &call, PTR_ERR(skb));
	memsc_calls_finish(pass, &call, skb->len);
	return hold(pass, skb);
}

long memsc_packet_size(struct memsc_pass *pass, long packet)
{
	struct sk_buff **skb = find(pass, packet);

	return skb ? (long)(*skb)->len : -EBADF;
}

long memsc_packet_read(struct memsc_pass *pass, long packet, long offset, void __user *to,
		       long size)
{
	struct sk_buff *skb = find_range(pass, packet, offset, size);
	struct iov_iter iter;

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	barrier_nospec();
	return import_ubuf(ITER_DEST, to, size, &iter) ?:
		       skb_copy_datagram_iter(skb, offset, &iter, size);
}

/* Only the linear part is ever written: a fragment may be a page of the sender's, or of a file. */
long memsc_packet_write(struct memsc_pass *pass, long packet, long offset, void __user *from,
			long size)
{
	struct sk_buff *skb = find_range(pass, packet, offset, size);

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	barrier_nospec();
	if (skb_ensure_writable(skb, offset + size) || skb_unclone(skb, GFP_KERNEL_ACCOUNT))
		return -ENOBUFS;
	return copy_from_user(skb->data + offset, from, size) ? -EFAULT : 0;
}

long memsc_packet_trim(struct memsc_pass *pass, long packet, long offset, long size)
{
	struct sk_buff *skb = find_range(pass, packet, offset, size);

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	barrier_nospec();
	if (!pskb_may_pull(skb, offset) || pskb_trim(skb, offset + size))
		return -ENOBUFS;
	__skb_pull(skb, offset);
	return 0;
}

long memsc_packet_send(struct memsc_pass *pass, int fd, long packet, void __user *peer,
		       long peer_size)
{
	struct sk_buff **skb = find(pass, packet);
	struct memsc_entry call = {
		.nr = __NR_sendto,
		.args = { fd, 0, skb ? (*skb)->len : 0, MSG_DONTWAIT, (__force u64)peer,
			  peer_size },
	};
	long result;

	if (!skb)
		return -EBADF;
	result = memsc_calls_permit(pass, &call);
	if (!result)
		result = memsc_calls_finish(pass, &call, memsc_udp_send(fd, skb, peer, peer_size));
	if (result == -EAGAIN && *skb)
		return result;
	consume_skb(*skb);
	forget(&pass->packets, skb);
	return result;
}

long memsc_packet_free(struct memsc_pass *pass, long packet)
{
	struct sk_buff **skb = find(pass, packet);

	if (!skb)
		return -EBADF;
	consume_skb(*skb);
	forget(&pass->packets, skb);
	return 0;
}

void memsc_packets_free_all(struct memsc_packets *packets)
{
	while (packets->held) {
		struct sk_buff **skb = &packets->skbs[__ffs(packets->held)];

		consume_skb(*skb);
		forget(packets, skb);
	}
}
