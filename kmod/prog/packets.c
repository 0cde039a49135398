// SPDX-License-Identifier: GPL-2.0
#include "packets.h"

#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/sizes.h>

#include "calls.h"
#include "compat/arch.h"
#include "udp.h"

static_assert(MEMSC_PROG_MAX_PACKETS == BITS_PER_LONG);

/* So that the charge seldom moves. */
#define CHARGE_STEP SZ_64K

/* Where the pass holds that packet, or NULL. */
static struct sk_buff **find(struct memsc_kpass *pass, unsigned long packet)
{
	struct sk_buff **skb;

	if (packet >= MEMSC_PROG_MAX_PACKETS)
		return NULL;
	skb = &pass->packets.skbs[array_index_nospec(packet, MEMSC_PROG_MAX_PACKETS)];
	return *skb ? skb : NULL;
}

static struct sk_buff *find_range(struct memsc_kpass *pass, long packet, unsigned long offset,
				  unsigned long size)
{
	struct sk_buff **skb = find(pass, packet);

	if (!skb)
		return ERR_PTR(-EBADF);
	return offset <= (*skb)->len && size <= (*skb)->len - offset ? *skb : ERR_PTR(-ERANGE);
}

/* *@skb is NULL if the buffer has been sent. */
static void drop(struct memsc_packets *packets, struct sk_buff **skb)
{
	unsigned int packet = skb - packets->skbs;

	consume_skb(*skb);
	*skb = NULL;
	__clear_bit(packet, &packets->held);
	packets->bytes -= packets->sizes[packet];
}

static int check_room(struct memsc_kpass *pass)
{
	return ~pass->packets.held ? 0 : memsc_pass_stop(pass, -ENOMEM);
}

/* A write may copy the fragments, so those count twice. Returns 0 or -ENOMEM. */
static int charge(struct memsc_kpass *pass, unsigned int packet)
{
	struct memsc_packets *packets = &pass->packets;
	const struct sk_buff *skb = packets->skbs[packet];

	packets->bytes -= packets->sizes[packet];
	packets->sizes[packet] = max(skb->truesize, skb_end_offset(skb)) + skb->data_len;
	packets->bytes += packets->sizes[packet];
	if (memsc_quota_raise(&packets->memory, MEMSC_QUOTA_KILOBYTES,
			      round_up(packets->bytes, CHARGE_STEP) / SZ_1K))
		return memsc_pass_stop(pass, -ENOMEM);
	return 0;
}

static long hold(struct memsc_kpass *pass, struct sk_buff *skb)
{
	unsigned int packet = ffz(pass->packets.held);

	__set_bit(packet, &pass->packets.held);
	pass->packets.skbs[packet] = skb;
	pass->packets.sizes[packet] = 0;
	return charge(pass, packet) ?: (long)packet;
}

long memsc_packet_allocate(struct memsc_kpass *pass, long size)
{
	struct sk_buff *skb;

	if (size < 0 || size > MEMSC_PROG_MAX_PACKET)
		return -EMSGSIZE;
	if (check_room(pass))
		return pass->error;
	skb = memsc_udp_allocate(size);
	return skb ? hold(pass, skb) : -ENOBUFS;
}

long memsc_packet_receive(struct memsc_kpass *pass, int fd, void __user *peer)
{
	const struct memsc_entry call = {
		.nr = __NR_recvfrom,
		.args = { fd, 0, MEMSC_PROG_MAX_PACKET, MSG_DONTWAIT, (__force u64)peer },
	};
	struct sk_buff *skb;
	long error = check_room(pass) ?: memsc_calls_permit(pass, &call);

	if (error)
		return error;
	skb = memsc_udp_receive(pass, fd, peer);
	if (IS_ERR(skb))
		return memsc_calls_finish(pass, &call, PTR_ERR(skb));
	memsc_calls_finish(pass, &call, skb->len);
	return hold(pass, skb);
}

long memsc_packet_size(struct memsc_kpass *pass, long packet)
{
	struct sk_buff **skb = find(pass, packet);

	return skb ? (long)(*skb)->len : -EBADF;
}

long memsc_packet_read(struct memsc_kpass *pass, long packet, long offset, void *near,
		       void __user *far, long size)
{
	struct sk_buff *skb = find_range(pass, packet, offset, size);
	struct iov_iter iter;

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	memsc_arch_stop_speculation();
	if (near)
		return skb_copy_bits(skb, offset, near, size);
	return import_ubuf(ITER_DEST, far, size, &iter) ?:
		       skb_copy_datagram_iter(skb, offset, &iter, size);
}

/* Only the linear part is ever written: a fragment may be a page of the sender's, or of a file. */
long memsc_packet_write(struct memsc_kpass *pass, long packet, long offset, const void *near,
			const void __user *far, long size)
{
	struct sk_buff *skb = find_range(pass, packet, offset, size);

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	memsc_arch_stop_speculation();
	if (!pskb_may_pull(skb, offset + size) || skb_unclone(skb, GFP_ATOMIC))
		return -ENOBUFS;
	if (!near)
		return copy_from_user(skb->data + offset, far, size) ? -EFAULT : 0;
	memcpy(skb->data + offset, near, size);
	return 0;
}

long memsc_packet_resize(struct memsc_kpass *pass, long packet, long size)
{
	struct sk_buff **held = find(pass, packet), *skb;
	long more;

	if (!held)
		return -EBADF;
	if (size < 0 || size > MEMSC_PROG_MAX_PACKET)
		return -EMSGSIZE;
	skb = *held;
	more = size - skb->len;
	if (more <= 0)
		return pskb_trim(skb, size) ? -ENOBUFS : 0;
	if (skb_linearize(skb))
		return -ENOBUFS;
	if ((skb_cloned(skb) || skb_tailroom(skb) < more) &&
	    pskb_expand_head(skb, 0, max(more - skb_tailroom(skb), 0L), GFP_ATOMIC | __GFP_NOWARN))
		return -ENOBUFS;
	skb_put_zero(skb, more);
	return charge(pass, held - pass->packets.skbs);
}

long memsc_packet_trim(struct memsc_kpass *pass, long packet, long offset, long size)
{
	struct sk_buff *skb = find_range(pass, packet, offset, size);

	if (IS_ERR(skb))
		return PTR_ERR(skb);
	memsc_arch_stop_speculation();
	if (!pskb_may_pull(skb, offset) || pskb_trim(skb, offset + size))
		return -ENOBUFS;
	__skb_pull(skb, offset);
	return 0;
}

long memsc_packet_send(struct memsc_kpass *pass, int fd, long packet, void __user *peer,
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
		result = memsc_calls_finish(pass, &call,
					    memsc_udp_send(pass, fd, skb, peer, peer_size));
	if (result == -EAGAIN && *skb)
		return result;
	drop(&pass->packets, skb);
	return result;
}

long memsc_packet_free(struct memsc_kpass *pass, long packet)
{
	struct sk_buff **skb = find(pass, packet);

	if (!skb)
		return -EBADF;
	drop(&pass->packets, skb);
	return 0;
}

void memsc_packets_free_all(struct memsc_packets *packets)
{
	while (packets->held)
		drop(packets, &packets->skbs[__ffs(packets->held)]);
}
