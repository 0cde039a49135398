/* SPDX-License-Identifier: MIT */
/*
 * A ring as the API sees it: a queue, and a private record of the call in each slot. Only the
 * owner's thread writes any of it. The backend is what runs the calls: the module, or the fallback.
 *
 * A call keeps its slot while the program holds its handle, and while the backend has its entry.
 * Either may end first: a cancelled call can be collected long before its stream reaches it.
 */
#ifndef MEMSC_API_RING_H
#define MEMSC_API_RING_H

#include <errno.h>
#include <limits.h>
#include <pthread.h>

#include "list.h"
#include "memsc.h"
#include "queue.h"

#define MEMSC_NO_SLOT (-1)

/* A handle is a serial number, unique in the process, above its slot. */
#define MEMSC_SLOT_BITS 16
#define MEMSC_SLOT_MASK ((1 << MEMSC_SLOT_BITS) - 1)

enum memsc_call_flag {
	MEMSC_CALL_POSTED = 1 << 0, /* the backend has the entry */
	MEMSC_CALL_READY = 1 << 1, /* @result is final */
	MEMSC_CALL_UNORDERED = 1 << 2,
	MEMSC_CALL_COMPOUND = 1 << 3, /* a chain, or a program's run */
	MEMSC_CALL_ADOPTED = 1 << 4, /* it bounced, and the fallback has it */
	MEMSC_CALL_BEGUN = 1 << 5, /* the owner has moved @result bytes; the entry has the rest */
	MEMSC_CALL_SERIAL = 1 << 6, /* see serial.h */
	/* The rest are explained in shots.h. */
	MEMSC_CALL_MULTISHOT = 1 << 7,
	MEMSC_CALL_SHOT = 1 << 8,
	MEMSC_CALL_STOPPED = 1 << 9,
	MEMSC_CALL_STARVED = 1 << 10,
	MEMSC_CALL_RETRY = 1 << 11,
};

/* A serial call's neighbours. Slot 0 can be anyone's, so each of these is a slot plus 1, or 0. */
struct memsc_serial_links {
	__u64 before : 17, after : 17; /* on its descriptor */
	__u64 hashed : 17; /* the next in its bucket, if it is its descriptor's last */
};

struct memsc_multishot {
	__u16 partner; /* a multishot call's shot, and the other way round */
	__u16 buffer, collected; /* of the result that is ready, and of the one before */
	bool has_collected;
};

/* For a chain's later steps, only @out counts, and @handle and @flags are zero. */
struct memsc_call {
	memsc_idx handle; /* 0 unless the program holds it */
	uint64_t user;
	long result;
	long *out; /* a step's result pointer */
	union {
		__u64 deadline; /* a bounce overwrites the entry's copy */
		struct memsc_serial_links serial;
		struct memsc_multishot multishot;
	};
	struct memsc_link link; /* in the ring's @ready; a pending call's is free for other use */
	int previous; /* the slot of the unordered call before it */
	unsigned short flags, steps;
} __attribute__((aligned(64)));

/*
 * A ring's pool of buffers. A buffer is free, and then has its bit in struct memsc_control. Or a
 * backend is receiving into it. Or it is out: with a ready call, or lent to the program.
 */
struct memsc_buffers {
	char *memory;
	size_t size;
	unsigned int count, out;
	unsigned int retries; /* shots in flight with MEMSC_CALL_RETRY */
	struct memsc_list starved; /* calls with MEMSC_CALL_STARVED */
	__u64 lent[MEMSC_POOL_BUFFERS / 64];
};

/* How far an exit has got with a ring's ordered calls, or with its serial ones. */
struct memsc_drain {
	long target; /* the count of ordered calls, or the handle, from which on calls are too late */
	long progress; /* changes whenever a call ends */
	__u64 deadline; /* for the next call */
	unsigned int extensions; /* of @deadline */
};

#define MEMSC_GIVEN_UP LONG_MIN /* as a target */

struct memsc_drains {
	struct memsc_drain ordered, serial;
};

/* See stall.h. */
struct memsc_stall {
	pthread_mutex_t lock;
	bool entered; /* the owner holds @lock, or is taking it: its signal handlers must not */
	bool adopted; /* the owner has taken on the oldest ordered call, and not yet stepped over it */
	bool has_results; /* in entries, of calls that were made in the owner's place */
	int signal; /* that one of those has raised, or 0 */
};

#define MEMSC_PREPARED_ANY 1
#define MEMSC_PREPARED_SERIAL 2

struct memsc_ring {
	struct memsc_queue queue;
	void *owner; /* its thread pointer; NULL once it has exited; the ring itself while released */
	struct memsc_call *calls;
	memsc_idx serial; /* of the next handle */
	unsigned int room; /* calls that may still be posted */
	bool may_trap; /* some calls need no stream: on the trap backend, or while they are sparse */
	__u16 unsubmitted; /* MEMSC_PREPARED_*: what has been prepared since the last submit */
	__u16 unsubmitted_ordered; /* how many of those are ordered */
	int oldest; /* the first ordered call that the backend has, else the ordered tail */
	long posted_ordered;
	unsigned int pending; /* calls that are held and not ready */
	int newest[MEMSC_STREAMS];
	unsigned int unordered; /* such calls that the backend has */
	struct memsc_list ready;

	unsigned int *lines; /* the last serial call on each descriptor, hashed; or NULL */
	unsigned int serial_calls; /* that the backend has */
	memsc_idx prepared_serial; /* the first, with MEMSC_PREPARED_SERIAL */
	unsigned int spare_sends; /* that the owner has time for, since it has lately had to wait */
	struct memsc_buffers *buffers; /* the pool, or NULL */
	int wake_slot; /* of the pending call that expects a wake-up, or MEMSC_NO_SLOT */
	unsigned int wakers; /* other threads write this and the next: see wake.c */
	unsigned long wakes;

	unsigned int capacity;
	unsigned int records; /* that @calls has room for */
	unsigned int valid_records; /* of those; it lags behind the slots while the ring grows */
	unsigned int flags; /* MEMSC_SPIN */
	enum memsc_backend backend;
	bool backend_named; /* by the program or its user, and so it gets every call */
	unsigned int lone_calls; /* in a row */
	__u64 last_lone_call;
	struct memsc_fallback *fallback; /* with the module, NULL until a call bounces */
	unsigned int adopted;
	unsigned int unpolled_waits; /* in a row, that ended without polling the fallback's files */
	int eventfd;
	int epoll; /* around the eventfd, so that a later fallback can add to it; or -1 */
	int descriptor; /* the program's: one of those two, or the fallback's that includes the first */
	bool watched; /* the program has asked for @descriptor */
	bool armed; /* @notify has been set, and not yet seen cleared */
	unsigned long signals_due; /* clearings of @notify not yet read from the eventfd */
	struct memsc_counters counters;
	struct memsc_link in_thread, in_process;
	/* The lock of all rings guards these two. */
	void *releaser; /* while it is released with calls, the thread whose rights they have */
	bool kept; /* that is a keeper */
	struct memsc_drains drains; /* for a thread that is in exit() or an exec */
	struct memsc_stall stall;
	__u16 free_slots[]; /* for @queue */
};

/* The process's rings. A fork zeroes this, which also unlocks it. */
struct memsc_all_rings {
	pthread_mutex_t lock; /* while it is held, no listed ring's entries or records go away */
	struct memsc_list list;
	long pid; /* tells the process from a vfork() child, which shares all this */
	pthread_cond_t changed_hands; /* a keeper has taken over, or is relieved of a ring */
};

#define memsc_all_rings() ((struct memsc_all_rings *)memsc_epoch_storage())

#define memsc_for_each_slot(slot, ring) \
	for (int slot = 0; slot < (int)(ring)->queue.client.slots; slot++)

/* The slots of the steps of the call in @first. */
#define memsc_for_each_step(slot, ring, first)                               \
	for (int slot = (first), left_ = (ring)->calls[slot].steps; left_--; \
	     slot = memsc_entry_at(ring, slot)->next)

/* The slots of the ordered calls that the backend has. */
#define memsc_for_each_ordered(slot, ring)                                              \
	for (int slot = (ring)->oldest; slot != (int)(ring)->queue.tail[MEMSC_ORDERED]; \
	     slot = memsc_entry_at(ring, slot)->next)

memsc_inline struct memsc_entry *memsc_entry_at(const struct memsc_ring *ring, unsigned int slot)
{
	return &ring->queue.client.entries[slot];
}

/* Whether the calling thread may use @ring: 0 or -errno. */
memsc_inline int memsc_check(const struct memsc_ring *ring)
{
	if (memsc_unlikely(!ring))
		return -EINVAL;
	if (memsc_unlikely(__atomic_load_n(&ring->owner, __ATOMIC_RELAXED) !=
				   __builtin_thread_pointer() ||
			   ring->queue.client.epoch != memsc_epoch()))
		return -EPERM;
	return 0;
}

/* The slot of a handle that is valid on @ring, which may be NULL; else MEMSC_NO_SLOT. */
memsc_inline int memsc_slot_of(const struct memsc_ring *ring, memsc_idx idx)
{
	unsigned int slot = idx & MEMSC_SLOT_MASK;

	if (memsc_likely(ring && idx > 0 && slot < ring->queue.client.slots &&
			 ring->calls[slot].handle == idx))
		return (int)slot;
	return MEMSC_NO_SLOT;
}

memsc_inline int memsc_slot_of_link(const struct memsc_ring *ring, const struct memsc_link *link)
{
	return (int)((size_t)((const char *)link - (const char *)ring->calls) /
		     sizeof(*ring->calls));
}

/* The result of a handle that is not valid. */
memsc_inline int memsc_handle_error(memsc_idx idx)
{
	return memsc_failed(idx) ? (int)idx : -ESTALE;
}

memsc_inline bool memsc_pending(const struct memsc_call *call)
{
	return (call->flags & (MEMSC_CALL_POSTED | MEMSC_CALL_READY)) == MEMSC_CALL_POSTED;
}

memsc_inline bool memsc_any_ordered(const struct memsc_ring *ring)
{
	return ring->oldest != (int)ring->queue.tail[MEMSC_ORDERED];
}

/* Whether the fallback, and not only the module, may have some of the ring's calls. */
memsc_inline bool memsc_uses_fallback(const struct memsc_ring *ring)
{
	return ring->backend != MEMSC_BACKEND_KMOD || ring->adopted;
}

#endif
