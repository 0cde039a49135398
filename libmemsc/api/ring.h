/* SPDX-License-Identifier: MIT */
/*
 * A ring as the API sees it: the shared entries, and beside each a private record. Only the
 * owner's thread touches the records, so nothing here is locked.
 *
 * A slot is free, or one of the two that the streams will go on in, or in use. It stays in use
 * while the program holds its handle and while the server (the module, or the fallback) has yet
 * to give its entry back. Either may end first: a call that is cancelled in the queue
 * can be collected long before its stream reaches it.
 */
#ifndef MEMSC_API_RING_H
#define MEMSC_API_RING_H

#include <errno.h>
#include <stddef.h>

#include "client.h"
#include "memsc.h"

#define MEMSC_NO_SLOT (-1)

/* A handle is a serial number, unique in the process, above its slot. */
#define MEMSC_SLOT_BITS 16
#define MEMSC_SLOT_MASK ((1 << MEMSC_SLOT_BITS) - 1)

enum memsc_call_flag {
	MEMSC_CALL_LENT = 1 << 0, /* the server has the entry */
	MEMSC_CALL_READY = 1 << 1, /* @result is final */
	MEMSC_CALL_UNORDERED = 1 << 2,
	MEMSC_CALL_ADOPTED = 1 << 3, /* it bounced, and the fallback has it */
	MEMSC_CALL_BEGUN =
		1 << 4, /* the owner has moved @result bytes, and the entry has the rest */
};

/* For a chain's later steps, only @next and @out count, and the rest is zero. */
struct memsc_call {
	memsc_idx handle; /* 0 unless the program holds it */
	uint64_t user;
	long result;
	long *out; /* a step's result pointer */
	__u64 deadline; /* a bounce overwrites the entry's copy */
	int next; /* in the stream or the free list */
	int ready_prev, ready_next;
	unsigned int flags;
	unsigned int steps;
} __attribute__((aligned(16)));

struct memsc_ring {
	struct memsc_client client;
	void *owner; /* its thread pointer; NULL once it has exited */
	struct memsc_call *calls; /* calls[MEMSC_NO_SLOT] heads the circular list of ready calls */
	memsc_idx serial;
	int free;
	unsigned int room; /* calls that may still be posted */
	unsigned int pending; /* calls that are held and not ready */
	unsigned int lent_unordered;
	__u64 posted_unordered;
	int tail[MEMSC_STREAMS]; /* where the next call goes */
	int newest[MEMSC_STREAMS];
	int oldest; /* the first lent ordered call, else the ordered tail */

	unsigned int capacity;
	unsigned int flags; /* MEMSC_SPIN */
	enum memsc_backend backend;
	bool backend_named; /* by the program or its user, and so it gets every call */
	bool may_trap; /* some calls need no stream: on the trap backend, or while they are sparse */
	unsigned int lone_calls; /* in a row */
	__u64 last_lone_call;
	struct memsc_fallback *fallback; /* with the module, NULL until a call bounces */
	unsigned int adopted;
	unsigned int lucky_waits; /* with a fallback: that had no need to look at its files */
	int eventfd;
	int descriptor; /* the program's: the eventfd, or one of the fallback's that includes it */
	bool watched; /* the program has asked for @descriptor */
	bool armed; /* @notify has been set, and not yet seen cleared */
	unsigned long signals_due; /* clearings of @notify not yet read from the eventfd */
	struct memsc_counters counters;
	struct memsc_ring *sibling; /* the owner's next ring */
};

/* lifetime.c */
extern memsc_hidden __thread struct memsc_ring *memsc_own_ring
	__attribute__((tls_model("initial-exec")));

/* slots.c */
memsc_hidden int memsc_slots_extend(struct memsc_ring *ring, unsigned int slots);
memsc_hidden int memsc_slots_prepare(struct memsc_ring *ring, unsigned int count);
memsc_hidden void memsc_slots_free(struct memsc_ring *ring, int slot);

/* harvest.c */
memsc_hidden bool memsc_harvest(struct memsc_ring *ring);
memsc_hidden void memsc_harvest_unordered(struct memsc_ring *ring, int slot);
memsc_hidden void memsc_write_off(struct memsc_ring *ring, int slot, long result);

/* bounce.c */
memsc_hidden bool memsc_take_bounce(struct memsc_ring *ring, int slot);
memsc_hidden void memsc_step_over(struct memsc_ring *ring, int slot);

/* sparse.c */
memsc_hidden void memsc_sparse_note_doorbell(struct memsc_ring *ring);
memsc_hidden bool memsc_sparse_try(struct memsc_ring *ring, enum memsc_stream_id stream, int sysno,
				   long args[6], long *result);

/* stranded.c */
memsc_hidden void memsc_strand_post(struct memsc_ring *ring, int slot, int error);
memsc_hidden void memsc_strand_ordered(struct memsc_ring *ring, int error);

/* wait.c. @goal is a slot, or one of these. */
#define MEMSC_WAIT_ANY (-1)
#define MEMSC_WAIT_ALL (-2)
memsc_hidden int memsc_await(struct memsc_ring *ring, int goal, int64_t timeout_ns);

/* cancel.c */
memsc_hidden void memsc_forbid_ordered(struct memsc_ring *ring);
memsc_hidden void memsc_cancel_all(struct memsc_ring *ring);

/* finish.c */
memsc_hidden void memsc_finish_ordered(struct memsc_ring *ring);

/* orphans.c */
memsc_hidden void memsc_close_orphans_of(const struct memsc_ring *ring, int slot);
memsc_hidden void memsc_close_orphans(const struct memsc_ring *ring);

/* notify.c */
memsc_hidden int memsc_notify_open(struct memsc_ring *ring);
memsc_hidden void memsc_notify_arm(struct memsc_ring *ring);
memsc_hidden void memsc_notify_disarm(struct memsc_ring *ring);
memsc_hidden void memsc_notify_ready(struct memsc_ring *ring);

/* backend.c: what the module does through an ioctl, and the fallback through a function. */
memsc_hidden int memsc_backend_open(struct memsc_ring *ring, enum memsc_backend backend,
				    unsigned int slots);
memsc_hidden void memsc_backend_close(struct memsc_ring *ring);
memsc_hidden int memsc_backend_grow(struct memsc_ring *ring, unsigned int slots);
memsc_hidden int memsc_backend_set_eventfd(struct memsc_ring *ring, int fd);
memsc_hidden int memsc_backend_doorbell(struct memsc_ring *ring);
memsc_hidden void memsc_backend_poll(struct memsc_ring *ring);
memsc_hidden void memsc_backend_sleep(struct memsc_ring *ring, int slot, __u64 deadline);
memsc_hidden int memsc_backend_cancel(struct memsc_ring *ring, int slot);

/* The calling thread's ring, or NULL. A forked child's copy of the pointer does not count. */
memsc_inline struct memsc_ring *memsc_own(void)
{
	struct memsc_ring *ring = memsc_own_ring;

	return memsc_likely(ring && ring->client.epoch == memsc_epoch()) ? ring : NULL;
}

/* Like memsc_own(), but makes the ring if need be. */
memsc_inline int memsc_need_own(struct memsc_ring **ring)
{
	int error = memsc_likely(memsc_own()) ? 0 : memsc_register();

	*ring = memsc_own_ring;
	return error;
}

/* Whether the calling thread may use @ring: 0 or -errno. */
memsc_inline int memsc_check(const struct memsc_ring *ring)
{
	if (memsc_unlikely(!ring))
		return -EINVAL;
	if (memsc_unlikely(__atomic_load_n(&ring->owner, __ATOMIC_RELAXED) !=
				   __builtin_thread_pointer() ||
			   ring->client.epoch != memsc_epoch()))
		return -EPERM;
	return 0;
}

/* The slot of a handle that is valid on @ring, which may be NULL; else MEMSC_NO_SLOT. */
memsc_inline int memsc_slot_of(const struct memsc_ring *ring, memsc_idx idx)
{
	unsigned int slot = idx & MEMSC_SLOT_MASK;

	if (memsc_likely(ring && idx > 0 && slot < ring->client.slots &&
			 ring->calls[slot].handle == idx))
		return (int)slot;
	return MEMSC_NO_SLOT;
}

/* The result of a handle that is not valid. */
memsc_inline int memsc_handle_error(memsc_idx idx)
{
	return memsc_failed(idx) ? (int)idx : -ESTALE;
}

memsc_inline bool memsc_pending(const struct memsc_call *call)
{
	return (call->flags & (MEMSC_CALL_LENT | MEMSC_CALL_READY)) == MEMSC_CALL_LENT;
}

memsc_inline bool memsc_any_ready(const struct memsc_ring *ring)
{
	return ring->calls[MEMSC_NO_SLOT].ready_next != MEMSC_NO_SLOT;
}

memsc_inline void memsc_make_ready(struct memsc_ring *ring, int slot, long result)
{
	struct memsc_call *calls = ring->calls, *call = &calls[slot];
	int last = calls[MEMSC_NO_SLOT].ready_prev;

	if (memsc_unlikely(call->flags & MEMSC_CALL_BEGUN))
		result = call->result + (result > 0 ? result : 0);
	call->result = result;
	call->flags |= MEMSC_CALL_READY;
	call->ready_prev = last;
	call->ready_next = MEMSC_NO_SLOT;
	calls[last].ready_next = slot;
	calls[MEMSC_NO_SLOT].ready_prev = slot;
	ring->pending--;
}

memsc_inline bool memsc_ordered_lent(const struct memsc_ring *ring)
{
	return ring->oldest != ring->tail[MEMSC_ORDERED];
}

/* How many words of the completion map's summary the ring's slots reach. */
memsc_inline unsigned int memsc_summary_words(const struct memsc_ring *ring)
{
	return (ring->client.slots + 64 * 64 - 1) / (64 * 64);
}

/* Serial numbers come in blocks, so that threads seldom touch the shared counter. */
#define MEMSC_BLOCK_BITS (MEMSC_SLOT_BITS + 12)

memsc_inline bool memsc_out_of_serials(const struct memsc_ring *ring)
{
	return !(ring->serial & ((1L << MEMSC_BLOCK_BITS) - 1));
}

#endif
