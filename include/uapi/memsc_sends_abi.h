/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface for deferred sends. docs/abi.md explains the protocol; this
 * file fixes the layout. Reserved fields and unknown flags must be zero.
 */
#ifndef MEMSC_SENDS_ABI_H
#define MEMSC_SENDS_ABI_H

#include "memsc_abi.h"

/* Descriptor n has channel n % MEMSC_CHANNELS. */
#define MEMSC_CHANNELS 16384
/* The most bytes that a channel can hold. */
#define MEMSC_CHANNEL_BYTES 32768
/*
 * The buffers of this many neighbouring channels are one mapping, a segment,
 * which is made when the first of them is granted. A forked child inherits it.
 */
#define MEMSC_SEGMENT_CHANNELS 32
#define MEMSC_SEGMENT_BYTES (1UL * MEMSC_SEGMENT_CHANNELS * MEMSC_CHANNEL_BYTES)

/*
 * A channel's state. A send sets WRITING while OPEN is set, copies its bytes,
 * and then with one compare-and-swap clears WRITING and adds to the two counts.
 * The kernel may clear OPEN at any time. That makes the swap fail, and the send
 * has then not happened. The kernel never sets OPEN while WRITING is set.
 */
#define MEMSC_CHANNEL_OPEN (1ULL << 0)
#define MEMSC_CHANNEL_WRITING (1ULL << 1)
#define MEMSC_CHANNEL_SENDS_SHIFT 16 /* 16 bits: sends so far, for statistics */
#define MEMSC_CHANNEL_HEAD_SHIFT 32 /* 32 bits: bytes so far */

/* The calls that a channel may stand in for. */
#define MEMSC_SEND_WRITE (1U << 0)
#define MEMSC_SEND_WRITEV (1U << 1)
#define MEMSC_SEND_SENDTO (1U << 2)
#define MEMSC_SEND_SENDMSG (1U << 3)

/* Byte n of the stream lies at n % @capacity in @buffer. */
struct memsc_channel {
	__u64 state;

	/* The kernel writes @tail and @limit at any time, and the rest while OPEN is clear. */
	__u32 tail; /* bytes that the socket has taken */
	__u32 limit; /* the credit: how far the head may go */
	__u32 capacity; /* a power of two */
	__u32 calls; /* MEMSC_SEND_* */
	__s32 fd;
	/*
	 * From struct memsc_grant, or 0. Clear it before closing @fd. If a thread
	 * other than the holder fails to, the outbox never runs again.
	 */
	__u32 holder;
	__u64 buffer; /* its address, which never changes once it is set */

	__u32 user[6]; /* the kernel ignores these */
};

/* A process's channels. In a forked child it is all zero again. */
struct memsc_outbox {
	__u32 running; /* senders poll @ready; otherwise no channel opens */
	__u32 behind; /* senders are behind: send directly, unless the channel has bytes */
	__u32 reserved0[14];

	/* After each send, set the channel's bit. */
	__u64 ready[MEMSC_CHANNELS / 64];
	__u64 reserved1[248];

	struct memsc_channel channels[MEMSC_CHANNELS];
};

/* Keep deferring even if the process gains nothing, and even on a core that other tasks want. */
#define MEMSC_GRANT_ALWAYS (1U << 0)

/* Asks for credit on an established TCP socket, for the calling thread. */
struct memsc_grant {
	__u64 outbox; /* its address; if 0, one is mapped and stored here */
	__s32 fd;
	__u32 flags;
	__u32 holder; /* any number but 0, by which the thread knows its channels */
	__u32 size; /* the least capacity that the channel must have */
	__u64 reserved;
};

/*
 * Returns 0 once the outbox is running and the channel is the thread's. It is
 * open whenever the socket has room. Otherwise returns an enum memsc_bounce, or
 * fails with EBUSY if another process has the socket or another socket has the
 * channel, EDQUOT or ENOMEM.
 *
 * The trigger pages also make this request without a system call. Load a byte
 * from each in turn, with the address of a struct memsc_trigger in rdi or x0,
 * until its result is no longer pending. Keep the position for the next request.
 */
#define MEMSC_IOC_GRANT _IOWR(MEMSC_IOC_MAGIC, 20, struct memsc_grant)

#endif
