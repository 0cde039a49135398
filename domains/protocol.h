/* SPDX-License-Identifier: MIT */
/*
 * The memory that a domain shares with its clients, and the messages of its supervisor.
 * manager/protocol.py has the supervisor's part in Python.
 *
 * The memory is a row of equal slots. The first holds the board, and each other is a channel, which
 * carries one call or batch at a time to one server. A server is a task of the domain's kernel.
 * A client trusts nothing that it reads here.
 */
#ifndef MEMSC_DOMAIN_PROTOCOL_H
#define MEMSC_DOMAIN_PROTOCOL_H

#include "memsc_abi.h"

#define DOMAIN_SLOTS 256
#define DOMAIN_SLOT_SIZE (1UL << 20)
#define DOMAIN_MEMORY_SIZE (DOMAIN_SLOTS * DOMAIN_SLOT_SIZE)
/* Where the servers map the memory. The pointers in an entry are addresses there. */
#define DOMAIN_ADDRESS 0x200000000000UL

#define DOMAIN_PAGE 4096UL
#define DOMAIN_ARENA_SIZE (DOMAIN_SLOT_SIZE - DOMAIN_PAGE)
#define DOMAIN_CACHE_LINE __attribute__((aligned(64)))

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each group has its cache line. */
struct domain_board {
	__u32 dead; /* set by the supervisor once the domain has ended */
	__u32 poll_us; /* for how long each side polls before it sleeps */
	/* The channel whose server polls @posted. If 0, an announcement needs the doorbell. */
	__u32 watcher DOMAIN_CACHE_LINE;
	__u64 posted[DOMAIN_SLOTS / 64]; /* channels with a call, whose servers may be asleep */
	__u64 canceled[DOMAIN_SLOTS / 64] DOMAIN_CACHE_LINE; /* always needs the doorbell */
	struct {
		__s32 server, client;
	} pids[DOMAIN_SLOTS] DOMAIN_CACHE_LINE; /* to name the holder of a lock */
};

struct domain_channel {
	struct memsc_entry entry; /* POSTED by the client, DONE by the server */
	/* Written by the domain. */
	__u32 hot DOMAIN_CACHE_LINE; /* the server polls @entry */
	__u32 gone; /* the server has ended */
	/* Written by the client: the end of a call needs an interrupt. */
	__u32 asleep DOMAIN_CACHE_LINE;
	/* The buffers of the call. */
	char arena[DOMAIN_ARENA_SIZE] __attribute__((aligned(DOMAIN_PAGE)));
};

static inline struct domain_channel *domain_channel(void *memory, unsigned int index)
{
	return (struct domain_channel *)memory + index;
}

/* Entries that are not system calls. */
enum domain_operation {
	/* (channel, generation, same_process): starts a server, as a thread or as a fork would. */
	DOMAIN_CLONE = MEMSC_NR_RESERVED + 0x80,
	/* (directory): gives the process a root that has only the disk, at that path, and /proc. */
	DOMAIN_ENTER,
	/* (struct domain_identity *) */
	DOMAIN_ASSUME,
	/*
	 * (struct memsc_entry *, count): makes those calls in order, and returns how many. It stops at a
	 * cancel, and after a call whose result is less than its entry's was beforehand.
	 */
	DOMAIN_BATCH,
};

struct domain_identity {
	__u32 uid, euid, fsuid, gid, egid, fsgid;
	__u32 umask;
	__u32 group_count;
	__u32 groups[];
};

/* Between the supervisor and the domain's init, on a serial port. */
struct domain_message {
	enum {
		DOMAIN_READY, /* from init, at first and in answer to DOMAIN_PING */
		DOMAIN_PING,
		DOMAIN_OPEN, /* start a server that has no files */
		DOMAIN_END, /* end the channel's server, and start no other of this generation */
		DOMAIN_ENDED, /* from init */
		DOMAIN_STOP,
		DOMAIN_STOPPED, /* from init: the disk is unmounted */
	} kind;
	__u32 channel;
	__u32 generation;
};

/*
 * A client's request to the supervisor is one of these bytes, on a connection of the type
 * SOCK_SEQPACKET. A channel stays allocated for as long as its own connection is open.
 */
enum domain_request {
	DOMAIN_ASK_OPEN = 'o', /* a channel, with a new server */
	DOMAIN_ASK_RESERVE = 'r', /* a channel for DOMAIN_CLONE */
	DOMAIN_ASK_AGAIN = 'a', /* this connection's own channel, after an exec */
	DOMAIN_ASK_CONNECTION = 'c', /* another connection, with no channel */
	DOMAIN_ASK_SETTLE = 's', /* answers once the servers of closed connections have ended */
};

/* The descriptors that come with a channel, in this order. */
enum domain_descriptor {
	DOMAIN_FD_INTERRUPT, /* an eventfd that the domain signals */
	DOMAIN_FD_DOORBELL, /* a byte sent here wakes init; it hangs up when the domain ends */
	DOMAIN_FD_MEMORY,
	DOMAIN_FD_COUNTERS, /* see memsc_domains.h */
	DOMAIN_FD_CONNECTION, /* but for DOMAIN_ASK_AGAIN; DOMAIN_ASK_CONNECTION brings it alone */
	DOMAIN_FDS,
};

struct domain_answer {
	__s32 error; /* an errno, or 0 */
	__u32 channel;
	__u32 generation;
};

#endif
